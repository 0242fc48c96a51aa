// A GeoTIFF marks missing samples by a value, and an array by NaN.
#pragma once

#include "client/formats/dataset.h"

namespace gpulane::client {

// Whether `dtype` has this value, which floats may round.
bool Holds(Dtype dtype, double value);

// How many elements have `value`.
int64_t CountOfValue(const Array& array, double value);

// Turns the samples that have the image's no-data value into NaN, with a warning. Integers become
// floats for that.
absl::Status NoDataToNan(Dataset& dataset, const Warn& warn);

// Turns NaN into `value`, in a copy, and tells how many there were.
absl::StatusOr<int64_t> NanToNoData(Array& array, double value);

}  // namespace gpulane::client
