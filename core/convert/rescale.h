// A product whose operands or result do not fit the new type can often be computed at another scale. Powers of two
// change no bit of a mantissa, so MatMul(a, w) is exactly MatMul(a, w / 16) * 16, with only that Mul in float32.
#pragma once

#include <cstddef>
#include <map>

#include "core/convert/holds.h"
#include "core/convert/type_groups.h"
#include "core/convert/value_ranges.h"
#include "core/convert/weight_caster.h"

namespace whittle::convert {

// By the id of a product: the exponent by which its result is scaled.
using Rescalings = std::map<size_t, int>;

// Rescales those that `holds` leave free. It keeps the ranges up to date, and leaves the groups stale.
Result<Rescalings> RescaleProducts(Model& model, const TypeGroups& groups, const Holds& holds, ValueRanges& ranges,
                                   WeightCaster& caster);

}  // namespace whittle::convert
