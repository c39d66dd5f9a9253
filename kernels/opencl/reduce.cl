// Takes [outer, extent, inner] to [outer, inner]. `lanes` neighbouring work-items share one result: each
// takes every lanes-th item, and a tree in local memory joins their totals. `lanes` is a power of two.
__kernel void reduce(long count, int op, __global const T* in, long extent, long inner, int lanes, __global T* out,
                     __global int* first_fault, int step) {
  __local Wide totals[GROUP_SIZE];
  const int slot = get_local_id(0);
  const int lane = slot % lanes;
  const long result = get_global_id(0) / lanes;

  int fault = kNoFault;
  Wide total = ReductionStart(op);
  if (result < count) {
    __global const T* items = in + result / inner * extent * inner + result % inner;
    for (long i = lane; i < extent; i += lanes) total = ReductionStep(op, total, items[i * inner], &fault);
  }
  totals[slot] = total;
  for (int reach = lanes / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) totals[slot] = ReductionStep(op, totals[slot], totals[slot + reach], &fault);
  }
  if (lane == 0 && result < count) out[result] = (T)totals[slot];
  Report(first_fault, step, fault);
}
