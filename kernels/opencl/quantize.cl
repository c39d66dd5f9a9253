// Each work-item takes one span of LANES rows. Neighbours take the same span, so they read the same importance.

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void quantize(
    long rows, long k, long spans, int span, long record_bytes, long scales_offset, long zero_points_offset,
    __global const float* weights, __global const float* importance, __global uchar* records) {
  const long bands = (rows + LANES - 1) / LANES;
  const long span_number = get_global_id(0) / bands;
  const long row = get_global_id(0) % bands * LANES;
  if (span_number >= spans) return;
  const struct Format format = {k,    record_bytes, scales_offset,  zero_points_offset, MAX_BLOCK, HAS_SPAN ? span : 0,
                                BITS, GRID,         HAS_HALF_SCALES};
  QuantizeSpan(format, span_number, (int)min(rows - row, (long)LANES), weights + row * k, importance,
               records + row * record_bytes);
}
