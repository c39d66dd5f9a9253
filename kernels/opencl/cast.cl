// One work-item for each element. The types are arguments, so that one program serves every pair.
__kernel void cast(long count, int from, __global const uchar* in, int to, __global uchar* out,
                   __global int* first_fault, int step) {
  const long i = get_global_id(0);
  if (i >= count) return;
  int fault = kNoFault;
  Convert(from, in, to, out, i, &fault);
  Report(first_fault, step, fault);
}
