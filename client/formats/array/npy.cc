#include "client/formats/array/npy.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/quote.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

struct Header {
  Dtype dtype = v1::DTYPE_UNSPECIFIED;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

absl::Status BadHeader() { return InvalidArgument("the .npy header is malformed"); }

// NumPy's code without the byte order, such as "f4". It has none for bfloat16, which ml_dtypes
// saves as two bytes that have an order.
std::string CodeOf(Dtype dtype) {
  if (dtype == v1::DTYPE_BFLOAT16) return "V2";
  return absl::StrCat(NameOf(dtype).substr(0, 1), SizeOf(dtype));
}

// The header is a Python dictionary. This is its text from the value of `key` on, or nothing.
std::string_view ValueOf(std::string_view dictionary, std::string_view key) {
  for (const char* quote : {"'", "\""}) {
    const size_t found = dictionary.find(absl::StrCat(quote, key, quote));
    if (found == std::string_view::npos) continue;
    std::string_view rest =
        absl::StripLeadingAsciiWhitespace(dictionary.substr(found + key.size() + 2));
    if (absl::ConsumePrefix(&rest, ":")) return absl::StripLeadingAsciiWhitespace(rest);
  }
  return {};
}

absl::Status ParseType(std::string_view value, Header& header) {
  if (value.starts_with('['))
    return InvalidArgument("structured arrays are not supported; save one field");
  if (!value.starts_with('\'') && !value.starts_with('"')) return BadHeader();
  std::string_view code = value.substr(1, value.find(value[0], 1) - 1);
  header.big_endian = code.starts_with('>');
  const bool opaque = code.starts_with("|V");
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (const Dtype dtype : kEveryDtype) {
    header.dtype = dtype;
    if (code == CodeOf(dtype) && !opaque) return absl::OkStatus();
  }
  return InvalidArgument("arrays of ",
                         code.starts_with('O') ? "pickled objects" : "type " + Quote(code),
                         " are not supported; save bool, integers, or floats or complex numbers of "
                         "up to double precision");
}

absl::StatusOr<Header> ParseHeader(std::string_view text) {
  Header header;
  RETURN_IF_ERROR(ParseType(ValueOf(text, "descr"), header));
  const std::string_view order = ValueOf(text, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) return BadHeader();

  const std::string_view shape = ValueOf(text, "shape");
  const size_t end = shape.find(')');
  if (!shape.starts_with('(') || end == std::string_view::npos) return BadHeader();
  for (const std::string_view length :
       absl::StrSplit(shape.substr(1, end - 1), ',', absl::SkipWhitespace())) {
    // Python 2 wrote long integers as 3L.
    if (!absl::SimpleAtoi(absl::StripSuffix(length, "L"), &header.shape.emplace_back()))
      return BadHeader();
  }
  return header;
}

absl::StatusOr<Array> FromFortranOrder(const Array& stored) {
  const Shape& shape = stored.shape();
  ASSIGN_OR_RETURN(Array array, Array::Allocate(stored.dtype(), shape));
  Shape strides(shape.size(), 1);
  for (size_t axis = 1; axis < shape.size(); ++axis)
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  DispatchAny(stored.dtype(), [&]<typename T>() {
    const std::span<T> from = stored.elements<T>();
    Shape index(shape.size());
    int64_t offset = 0;
    for (T& element : array.elements<T>()) {
      element = from[offset];
      for (int axis = stored.rank() - 1; axis >= 0; --axis) {
        offset += strides[axis];
        if (++index[axis] < shape[axis]) break;
        offset -= strides[axis] * std::exchange(index[axis], 0);
      }
    }
  });
  return array;
}

}  // namespace

absl::StatusOr<Array> ReadNpy(const InputFile& file) {
  std::string_view rest = file.view();
  if (!absl::ConsumePrefix(&rest, kNpyMagic)) return InvalidArgument("not a .npy file");
  if (rest.size() < 6) return InvalidArgument("the .npy header is cut short");
  const int version = static_cast<uint8_t>(rest[0]);
  if (version < 1 || version > 3)
    return InvalidArgument(".npy version ", version, " is unknown; 1 to 3 are supported");
  const size_t length_bytes = version == 1 ? 2 : 4;
  size_t header_bytes = 0;
  std::memcpy(&header_bytes, &rest[2], length_bytes);
  rest.remove_prefix(2 + length_bytes);
  if (header_bytes > rest.size()) return InvalidArgument("the .npy header is cut short");
  ASSIGN_OR_RETURN(const Header header, ParseHeader(rest.substr(0, header_bytes)));
  rest.remove_prefix(header_bytes);

  ASSIGN_OR_RETURN(const int64_t bytes, BytesFor(header.dtype, header.shape));
  if (bytes != std::ssize(rest)) {
    return InvalidArgument(
        bytes > std::ssize(rest) ? "the file is cut short" : "the file holds more than one array",
        ": its header promises ", bytes, " bytes, and ", rest.size(), " follow");
  }
  const int width = SizeOf(header.dtype);
  const int part = SizeOf(PartOf(header.dtype));
  char* data = file.data.get() + (file.size - rest.size());
  if ((data - file.data.get()) % width != 0)
    data = static_cast<char*>(std::memmove(file.data.get(), data, bytes));
  if (header.big_endian) {
    for (char* element = data; element < data + bytes; element += part)
      std::reverse(element, element + part);
  }
  if (header.dtype == v1::DTYPE_BOOL)
    std::replace_if(data, data + bytes, [](char byte) { return byte != 0; }, 1);

  Array array = Array::Wrap(header.dtype, header.shape, {file.data, data});
  if (header.fortran_order) {
    ASSIGN_OR_RETURN(array, FromFortranOrder(array));
  }
  return array.AsWidening(header.dtype == v1::DTYPE_FLOAT16);
}

absl::Status WriteNpy(const Array& array, OutputFile& file) {
  std::string header =
      absl::StrCat("{'descr': '", SizeOf(array.dtype()) == 1 ? "|" : "<", CodeOf(array.dtype()),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(array.shape(), ", "),
                   array.rank() == 1 ? "," : "", "), }");
  // The magic, version 1.0 and the header's length take 10 bytes, and the data starts at a multiple
  // of 64.
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                          static_cast<char>(header.size() >> 8)};
  RETURN_IF_ERROR(file.Write(absl::StrCat(kNpyMagic, version_and_length, header)));
  return file.Write({array.bytes().data(), array.bytes().size()});
}

}  // namespace gpulane::client
