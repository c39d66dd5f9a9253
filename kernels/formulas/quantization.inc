// The primitive Quantize, compiled both as C++ and as OpenCL C, after conversions.inc. It works on LANES rows side by
// side, each by itself, so the bytes do not depend on that number. The includer also defines MAX_BLOCK, MAX_SPAN
// and UNROLLED.

#define EACH_LANE for (int lane = 0; lane < LANES; ++lane)

// As in plan.h.
struct Format {
  I64 k;
  I64 record_bytes;
  I64 scales_offset;
  I64 zero_points_offset;
  int block;
  int span;
  int bits;
  int grid;
  bool has_half_scales;
};

// A weight becomes a whole number of steps of `scale`, from `low` to `high`. The zero point is -low.
struct Grid {
  float scale[LANES];
  float low[LANES];
  float high[LANES];
};

// Unlike fmin and fmax, each is one instruction. Both give the bound for NaN.
FORMULA float AtLeast(float x, float bound) { return x > bound ? x : bound; }
FORMULA float AtMost(float x, float bound) { return x < bound ? x : bound; }

// A sum with this has no place left for a fraction.
#define WHOLE 0x1.8p23F

FORMULA float StepsOf(float x, float per_unit, float low, float high) {
  return AtMost(AtLeast(fma(x, per_unit, WHOLE) - WHOLE, low), high);
}

// With 8 bits, the plain choice loses too little to be worth a search.
FORMULA int CandidateCount(struct Format format) { return format.bits == 4 ? 48 : 1; }

// The candidates reach from a grid that is a little wider than the block to one that cuts off its ends. The block lies
// between `least` and `most`, and one of those is 1 or -1.
FORMULA void MakeCandidate(struct Format format, int candidate, const float* least, const float* most, float* per_unit,
                           float* low) {
  const float middle = (float)(1 << (format.bits - 1));
  const float pair = (float)(candidate >> 1);
  const float side = (float)(candidate & 1);
  if (format.grid == kAffineGrid) {
    const float steps = format.bits == 4 ? 13 + 0.25F * pair : 254;
    const float offset = format.bits == 4 ? side - 0.5F : 0;
    EACH_LANE {
      per_unit[lane] = steps / AtLeast(most[lane] - least[lane], 1);
      const float centred = middle - 0.5F - 0.5F * (most[lane] + least[lane]) * per_unit[lane];
      low[lane] = -StepsOf(centred + offset, 1, 0, 2 * middle - 1);
    }
    return;
  }
  const float steps = format.bits == 8             ? 127
                      : format.grid == kSignedGrid ? (5.75F + 0.175F * pair) * (1 - 2 * side)
                                                   : 5.75F + 0.0875F * (float)candidate;
  EACH_LANE {
    per_unit[lane] = steps;
    low[lane] = -middle;
  }
}

// Each candidate's scale is fitted anew to its codes, by weighted least squares. What that fit explains is its score.
FORMULA void SearchUnitGrid(struct Format format, int count, float (*unit)[LANES], const float* importance,
                            struct Grid* best) {
  const float last_code = (float)((1 << format.bits) - 1);
  float least[LANES], most[LANES], best_score[LANES];
  EACH_LANE {
    least[lane] = most[lane] = best_score[lane] = best->scale[lane] = 0;
    best->low[lane] = -(float)(1 << (format.bits - 1));
  }
  for (int i = 0; i < count; ++i) {
    EACH_LANE {
      least[lane] = AtMost(unit[i][lane], least[lane]);
      most[lane] = AtLeast(unit[i][lane], most[lane]);
    }
  }
  for (int candidate = 0; candidate < CandidateCount(format); ++candidate) {
    float per_unit[LANES], low[LANES], high[LANES], products[LANES], squares[LANES];
    MakeCandidate(format, candidate, least, most, per_unit, low);
    EACH_LANE {
      high[lane] = low[lane] + last_code;
      products[lane] = squares[lane] = 0;
    }
    for (int i = 0; i < count; ++i) {
      EACH_LANE {
        const float steps = StepsOf(unit[i][lane], per_unit[lane], low[lane], high[lane]);
        const float weighted = importance[i] * steps;
        products[lane] = fma(weighted, unit[i][lane], products[lane]);
        squares[lane] = fma(weighted, steps, squares[lane]);
      }
    }
    EACH_LANE {
      const float scale = products[lane] / AtLeast(squares[lane], 0x1p-100F);
      const float score = scale * products[lane];
      const bool is_better = score > best_score[lane];
      best->scale[lane] = is_better ? scale : best->scale[lane];
      best->low[lane] = is_better ? low[lane] : best->low[lane];
      best_score[lane] = is_better ? score : best_score[lane];
    }
  }
  EACH_LANE best->high[lane] = best->low[lane] + last_code;
}

// As it will be stored. It is never zero, which TensorRT refuses.
FORMULA float StoredScale(struct Format format, float scale) {
  const float as_half = HalfToFloat(FloatToHalf(AtMost(AtLeast(fabs(scale), 0x1p-24F), 65504)));
  const float magnitude = format.has_half_scales ? as_half : AtLeast(fabs(scale), 0x1p-120F);
  return scale < 0 ? -magnitude : magnitude;
}

// It overwrites the block.
FORMULA void SearchGrid(struct Format format, int count, float (*block)[LANES], const float* importance,
                        struct Grid* grid) {
  float largest[LANES], inverse[LANES];
  EACH_LANE largest[lane] = 0x1p-100F;
  for (int i = 0; i < count; ++i) EACH_LANE largest[lane] = AtLeast(fabs(block[i][lane]), largest[lane]);
  EACH_LANE inverse[lane] = 1 / largest[lane];
  for (int i = 0; i < count; ++i) EACH_LANE block[i][lane] *= inverse[lane];
  SearchUnitGrid(format, count, block, importance, grid);
  EACH_LANE grid->scale[lane] = StoredScale(format, grid->scale[lane] * largest[lane]);
}

// Adds to a block what the errors of the `later` columns of its span ask of it. `factor` is at the block's first row
// and the first of those columns.
FORMULA void CarryIntoBlock(struct Format format, GLOBAL const float* factor, int later, float (*errors)[LANES],
                            float (*targets)[LANES]) {
  for (int i = 0; i < format.block; i += 8) {
    float sums[8][LANES];
    for (int row = 0; row < 8; ++row) EACH_LANE sums[row][lane] = targets[i + row][lane];
    for (int j = 0; j < later; ++j) {
      UNROLLED for (int row = 0; row < 8; ++row) {
        const float share = factor[(i + row) * format.span + j];
        EACH_LANE sums[row][lane] = fma(share, errors[j][lane], sums[row][lane]);
      }
    }
    for (int row = 0; row < 8; ++row) EACH_LANE targets[i + row][lane] = sums[row][lane];
  }
}

// `factor` is at the block's corner.
FORMULA void CarryWithinBlock(struct Format format, GLOBAL const float* factor, int column, const float* error,
                              float (*targets)[LANES]) {
  float own[LANES];
  EACH_LANE own[lane] = error[lane];
  for (int i = 0; i < column; ++i) {
    const float share = factor[i * format.span + column];
    EACH_LANE targets[i][lane] = fma(share, own[lane], targets[i][lane]);
  }
}

// Rounds from the last column to the first, and turns `targets` into steps. With a span, it also turns `weights` into
// their errors.
FORMULA void RoundBlock(struct Format format, int count, const struct Grid* grid, GLOBAL const float* factor,
                        float (*weights)[LANES], float (*targets)[LANES]) {
  float per_unit[LANES];
  EACH_LANE per_unit[lane] = 1 / grid->scale[lane];
  for (int i = count - 1; i >= 0; --i) {
    EACH_LANE targets[i][lane] = StepsOf(targets[i][lane], per_unit[lane], grid->low[lane], grid->high[lane]);
    if (format.span == 0) continue;
    EACH_LANE weights[i][lane] -= targets[i][lane] * grid->scale[lane];
    CarryWithinBlock(format, factor, i, weights[i], targets);
  }
}

// Turns `targets` into the block as it would be if only the later blocks were rounded. The grid must suit that.
FORMULA void SettleBlock(struct Format format, int count, GLOBAL const float* factor, float (*weights)[LANES],
                         float (*targets)[LANES]) {
  for (int i = count - 1; i > 0; --i) {
    float shift[LANES];
    EACH_LANE shift[lane] = weights[i][lane] - targets[i][lane];
    CarryWithinBlock(format, factor, i, shift, targets);
  }
}

FORMULA void StoreBlock(struct Format format, I64 number, const struct Grid* grid, float (*steps)[LANES], int rows,
                        GLOBAL U8* records) {
  const int width = format.has_half_scales ? 2 : 4;
  const bool is_last_of_odd_count = number % 2 == 0 && (number + 1) * format.block >= format.k;
  U8 codes[MAX_BLOCK][LANES];
  for (int i = 0; i < format.block; ++i)
    EACH_LANE codes[i][lane] = (U8)(I32)(steps[i][lane] - (format.grid == kPositiveGrid ? 0 : grid->low[lane]));
  for (int lane = 0; lane < rows; ++lane) {
    GLOBAL U8* record = records + lane * format.record_bytes;
    for (int i = 0; i < format.block; ++i) record[number * format.block + i] = codes[i][lane];
    const U32 bits = format.has_half_scales ? FloatToHalf(grid->scale[lane]) : as_uint(grid->scale[lane]);
    for (int i = 0; i < width; ++i) record[format.scales_offset + number * width + i] = (U8)(bits >> 8 * i);
    record[format.zero_points_offset + number] = (U8)(I32)-grid->low[lane];
    if (is_last_of_odd_count) record[format.zero_points_offset + number + 1] = 0;
  }
}

// Lanes past the last row repeat it, and columns past the last are zeros.
FORMULA void LoadBlock(struct Format format, GLOBAL const float* first, int rows, int count, float (*block)[LANES]) {
  EACH_LANE {
    GLOBAL const float* row = first + (lane < rows ? lane : rows - 1) * format.k;
    for (int i = 0; i < count; ++i) block[i][lane] = row[i];
  }
  for (int i = count; i < format.block; ++i) EACH_LANE block[i][lane] = 0;
}

// Makes one span of the records of up to LANES rows. `weights` and `records` are at the first of those.
FORMULA void QuantizeSpan(struct Format format, I64 span_number, int rows, GLOBAL const float* weights,
                          GLOBAL const float* importance, GLOBAL U8* records) {
  const int full_length = format.span == 0 ? format.block : format.span;
  const I64 first = span_number * full_length;
  const int length = format.k - first < full_length ? (int)(format.k - first) : full_length;
  // A block's weights, until it is rounded.
  float errors[MAX_SPAN][LANES];
  for (int start = (length - 1) / format.block * format.block; start >= 0; start -= format.block) {
    const int count = length - start < format.block ? length - start : format.block;
    GLOBAL const float* factor = importance + (format.span == 0 ? first : (first + start) * format.span + start);
    float targets[MAX_BLOCK][LANES], settled[MAX_BLOCK][LANES], own_importance[MAX_BLOCK];
    LoadBlock(format, weights + first + start, rows, count, errors + start);
    for (int i = 0; i < format.block; ++i) EACH_LANE targets[i][lane] = errors[start + i][lane];
    if (start + count < length)
      CarryIntoBlock(format, factor + count, length - start - count, errors + start + count, targets);
    for (int i = 0; i < count; ++i) {
      own_importance[i] = factor[i * (format.span + 1)];
      EACH_LANE settled[i][lane] = targets[i][lane];
    }
    if (format.span > 0) SettleBlock(format, count, factor, errors + start, settled);
    struct Grid grid;
    SearchGrid(format, count, settled, own_importance, &grid);
    RoundBlock(format, count, &grid, factor, errors + start, targets);
    StoreBlock(format, (first + start) / format.block, &grid, targets, rows, records);
  }
}

// The least that Factor lets a diagonal element become, of one that was `original`. Rounding could take it below zero.
FORMULA float LeastPivot(float original) { return AtLeast(original * 0x1p-16F, 0x1p-100F); }

#undef EACH_LANE
#undef WHOLE
