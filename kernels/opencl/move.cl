// Data movement. T is an unsigned integer as wide as the elements.

__kernel void strided_copy(long count, __global const T* in, View from, __global T* out, View to) {
  const long i = get_global_id(0);
  if (i < count) out[Locate(&to, i)] = in[Locate(&from, i)];
}

// Takes [outer, extent, inner] to [outer, index_count, inner].
__kernel void gather(long count, __global const T* in, long extent, long inner, __global const long* indices,
                     long index_count, __global T* out, __global int* first_fault, int step) {
  const long i = get_global_id(0);
  if (i >= count) return;
  const long row = i / inner;
  const long index = indices[row % index_count];
  if (index < -extent || index >= extent) {
    Report(first_fault, step, kIndexOutOfRange);
    return;
  }
  out[i] = in[(row / index_count * extent + (index < 0 ? index + extent : index)) * inner + i % inner];
}

__kernel void clear_places(long count, __global int* out) {
  if (get_global_id(0) < count) out[get_global_id(0)] = -1;
}

// One work-item for each index. The largest place wins, whatever order they run in.
__kernel void invert(long index_count, __global const long* indices, long count, __global int* out) {
  const long i = get_global_id(0);
  if (i < index_count && indices[i] >= 0 && indices[i] < count) atomic_max(&out[indices[i]], (int)i);
}

// For T of one byte. The last code of an odd count has no partner.
__kernel void pack(long code_count, __global const T* codes, __global T* out) {
  const long i = get_global_id(0);
  if (2 * i < code_count) out[i] = (codes[2 * i] & 15) | (2 * i + 1 < code_count ? codes[2 * i + 1] << 4 : 0);
}
