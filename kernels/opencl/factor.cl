// Each work-group factors one matrix, row by row. Its work-items share a row in vectors, from the diagonal on.

typedef VECTOR_OF(float) Vector;

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void factor(int size, __global const float* matrices,
                                                                             __global float* factors) {
  // What each earlier row is taken away by.
  __local float shares[MAX_SPAN];
  __local float reduced[MAX_SPAN + VECTOR];
  __global const float* in = matrices + get_group_id(0) * size * size;
  __global float* out = factors + get_group_id(0) * size * size;
  const int own = get_local_id(0);
  for (int row = 0; row < size; ++row) {
    for (int p = own; p < row; p += GROUP_SIZE) shares[p] = -(out[p * size + row] * out[p * size + p]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int column = row + own * VECTOR; column < size; column += GROUP_SIZE * VECTOR) {
      Vector sum = LOAD_VECTOR(0, in + row * size + column);
      for (int p = 0; p < row; ++p) sum = fma((Vector)shares[p], LOAD_VECTOR(0, out + p * size + column), sum);
      STORE_VECTOR(sum, 0, reduced + column);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    const float pivot = AtLeast(reduced[row], LeastPivot(in[row * size + row]));
    for (int column = own; column < size; column += GROUP_SIZE)
      out[row * size + column] = column < row ? 0 : column == row ? pivot : reduced[column] / pivot;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  }
}
