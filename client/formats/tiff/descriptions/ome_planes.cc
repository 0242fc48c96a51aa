#include "client/formats/tiff/descriptions/ome_planes.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"

namespace gpulane::client {
namespace {

int64_t Number(pugi::xml_node element, const char* key, int otherwise) {
  const int value = element.attribute(key).as_int(otherwise);
  return value >= 0 ? value : otherwise;
}

// What tells the file that a UUID element refers to from others.
std::string_view FileOf(pugi::xml_node uuid) {
  const std::string_view text = absl::StripAsciiWhitespace(uuid.child_value());
  return text.empty() ? uuid.attribute("FileName").value() : text;
}

std::string_view OwnFile(pugi::xml_node ome) {
  std::set<std::string_view> named;
  for (const pugi::xml_node image : Children(ome, "Image")) {
    for (const pugi::xml_node run : Children(Child(image, "Pixels"), "TiffData"))
      named.insert(FileOf(Child(run, "UUID")));
  }
  return named.size() == 1 ? *named.begin() : ome.attribute("UUID").value();
}

void PlaceImage(pugi::xml_node pixels, int64_t image, std::string_view own, OmePlanes& planes) {
  const int64_t samples = Number(Child(pixels, "Channel"), "SamplesPerPixel", 1);
  const PlanePlace lengths = {Number(pixels, "SizeZ", 1),
                              Number(pixels, "SizeC", 1) / std::max<int64_t>(samples, 1),
                              Number(pixels, "SizeT", 1)};
  planes.described +=
      static_cast<double>(lengths[0] * lengths[1]) * static_cast<double>(lengths[2]);
  const std::string_view order = pixels.attribute("DimensionOrder").value();
  // Steps to the next plane, and tells whether there is one.
  const auto advance = [&](PlanePlace& place) {
    for (const char name : order) {
      const size_t axis = kOmeAxes.find(name);
      if (axis >= kImageAxis) continue;
      if (++place[axis] < lengths[axis]) return true;
      place[axis] = 0;
    }
    return false;
  };

  std::vector<pugi::xml_node> runs = Children(pixels, "TiffData");
  if (runs.empty()) runs.emplace_back();
  const int pages = static_cast<int>(planes.places.size());
  for (const pugi::xml_node run : runs) {
    if (const pugi::xml_node uuid = Child(run, "UUID"); !uuid.empty() && FileOf(uuid) != own) {
      // Without the file's own UUID, any of them may be this one.
      if (planes.other_file.empty() && !own.empty())
        planes.other_file = uuid.attribute("FileName").value();
      continue;
    }
    PlanePlace place = {Number(run, "FirstZ", 0), Number(run, "FirstC", 0),
                        Number(run, "FirstT", 0), image};
    const int64_t first = Number(run, "IFD", 0);
    const int64_t count = Number(run, "PlaneCount", run.attribute("IFD").empty() ? pages : 1);
    for (int64_t page = first; page < std::min<int64_t>(first + count, pages); ++page) {
      if (planes.places[page]) break;
      planes.places[page] = place;
      if (!advance(place)) break;
    }
  }
}

}  // namespace

OmePlanes PlanesOf(pugi::xml_node ome, int64_t pages) {
  OmePlanes planes{std::vector<std::optional<PlanePlace>>(pages)};
  const std::string_view own = OwnFile(ome);
  int64_t number = 0;
  for (const pugi::xml_node image : Children(ome, "Image"))
    PlaceImage(Child(image, "Pixels"), number++, own, planes);
  return planes;
}

std::vector<StackAxis> GridOf(const OmePlanes& planes) {
  std::vector<PlanePlace> places;
  for (const std::optional<PlanePlace>& place : planes.places) {
    if (!place) return {};
    places.push_back(*place);
  }
  // An axis's stride is the first page that has moved along it.
  std::vector<std::pair<int64_t, size_t>> strides;
  for (size_t axis = 0; axis < kOmeAxes.size(); ++axis) {
    const auto moved = std::ranges::find_if(
        places, [&](const PlanePlace& at) { return at[axis] != places[0][axis]; });
    if (moved != places.end()) strides.emplace_back(moved - places.begin(), axis);
  }
  std::ranges::sort(strides, std::greater());
  std::vector<StackAxis> stack;
  int64_t outer = std::ssize(places);
  for (const auto& [stride, axis] : strides) {
    if (outer % stride != 0 || outer == stride) return {};
    for (int64_t page = 0; page < std::ssize(places); ++page) {
      if (places[page][axis] != places[page % outer / stride * stride][axis]) return {};
    }
    stack.push_back({absl::ascii_tolower(kOmeAxes[axis]), outer / stride});
    outer = stride;
  }
  return outer == 1 ? stack : std::vector<StackAxis>();
}

}  // namespace gpulane::client
