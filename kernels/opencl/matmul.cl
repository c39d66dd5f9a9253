// Each work-group makes one TILE x TILE tile of the product, and stages tiles of both operands in local
// memory. Neighbouring work-items read and write neighbouring columns.
__kernel void matmul(long m, long k, long n, __global const T* a, long a_batch_stride, __global const T* b,
                     long b_batch_stride, __global T* out) {
  __local T a_tile[TILE][TILE];
  __local T b_tile[TILE][TILE];
  const int x = get_local_id(0) % TILE;
  const int y = get_local_id(0) / TILE;
  const long tiles_across = (n + TILE - 1) / TILE;
  const long tiles_down = (m + TILE - 1) / TILE;
  const long tile = get_group_id(0);
  const long column = tile % tiles_across * TILE + x;
  const long row = tile / tiles_across % tiles_down * TILE + y;
  const long batch = tile / tiles_across / tiles_down;
  a += batch * a_batch_stride;
  b += batch * b_batch_stride;

  T sum = 0;
  for (long start = 0; start < k; start += TILE) {
    a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
    b_tile[y][x] = start + y < k && column < n ? b[(start + y) * n + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < TILE; ++i) sum = MultiplyAdd(sum, a_tile[y][i], b_tile[i][x]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < m && column < n) out[(batch * m + row) * n + column] = sum;
}
