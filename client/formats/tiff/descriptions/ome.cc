#include "client/formats/tiff/descriptions/ome.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/quote.h"
#include "client/formats/tiff/descriptions/ome_planes.h"
#include "client/formats/tiff/descriptions/xml_document.h"

namespace gpulane::client {
namespace {

void Set(pugi::xml_node element, const char* key, const absl::AlphaNum& value) {
  pugi::xml_attribute attribute = element.attribute(key);
  if (attribute.empty()) attribute = element.append_attribute(key);
  attribute.set_value(value.data(), value.size());
}

// Empty for those that OME lacks.
std::string TypeName(Dtype dtype) {
  if (dtype == v1::DTYPE_FLOAT32) return "float";
  if (dtype == v1::DTYPE_FLOAT64) return "double";
  return SizeOf(dtype) < 8 ? std::string(NameOf(dtype)) : "";
}

// Gives a Pixels element the type, the rows and the columns that are written.
void DescribePlane(pugi::xml_node pixels, const TiffChange& change,
                   std::vector<std::string>& lost) {
  Set(pixels, "Type", TypeName(change.dtype));
  Set(pixels, "SizeX", change.size.columns);
  Set(pixels, "SizeY", change.size.rows);
  pixels.attribute("BigEndian").set_value(false);
  pixels.attribute("Interleaved").set_value(change.size.channels > 1);
  // A step may have given the values more bits.
  pixels.remove_attribute("SignificantBits");
  const auto keep = [&](const char* key, bool holds, const char* what) {
    if (holds || !pixels.remove_attribute(key)) return;
    pixels.remove_attribute(absl::StrCat(key, "Unit").c_str());
    lost.emplace_back(what);
  };
  keep("PhysicalSizeX", change.grid != ImageInfo::Grid::kGone, "calibration");
  keep("PhysicalSizeY", change.grid != ImageInfo::Grid::kGone, "calibration");
  keep("PhysicalSizeZ", change.KeepsSpacing('z'), "calibration along z");
  keep("TimeIncrement", change.KeepsSpacing('t'), "calibration along t");
}

// Gives a Pixels element other planes than it had.
void DescribeStack(pugi::xml_node pixels, const TiffChange& change,
                   std::vector<std::string>& lost) {
  std::string order;
  for (const StackAxis& axis : change.stack) order.insert(0, 1, absl::ascii_toupper(axis.name));
  for (const char name : kOmeAxes.substr(0, kImageAxis)) {
    if (!absl::StrContains(order, name)) order += name;
  }
  Set(pixels, "DimensionOrder", "XY" + order);
  Set(pixels, "SizeZ", change.Length('z'));
  Set(pixels, "SizeC", change.Length('c') * change.size.channels);
  Set(pixels, "SizeT", change.Length('t'));
  if (RemoveChildren(pixels, "Plane")) lost.emplace_back("times and positions of planes");
  RemoveChildren(pixels, "TiffData");

  const std::string name = pixels.name();
  const std::string prefix = name.substr(0, name.find(':') + 1);
  const std::vector<pugi::xml_node> channels = Children(pixels, "Channel");
  if (!change.KeepsChannels() || std::ssize(channels) != change.Length('c')) {
    const auto named = [](pugi::xml_node channel) { return !channel.attribute("Name").empty(); };
    if (std::ranges::any_of(channels, named)) lost.emplace_back("names of channels");
    RemoveChildren(pixels, "Channel");
    for (int64_t i = 0; i < change.Length('c'); ++i) {
      const pugi::xml_node channel = pixels.append_child((prefix + "Channel").c_str());
      Set(channel, "ID", absl::StrCat("Channel:0:", i));
      Set(channel, "SamplesPerPixel", change.size.channels);
    }
  }
  const pugi::xml_node run = pixels.append_child((prefix + "TiffData").c_str());
  Set(run, "IFD", 0);
  Set(run, "PlaneCount", change.size.pages);
}

void KeepOneImage(pugi::xml_node ome, int64_t wanted, std::vector<std::string>& lost) {
  const std::vector<pugi::xml_node> images = Children(ome, "Image");
  if (images.size() == 1) return;
  lost.emplace_back("OME metadata of other images");
  for (const pugi::xml_node image : images) {
    if (image != images[wanted]) ome.remove_child(image);
  }
  // These group images, and refer to them.
  for (const char* name : {"Project", "Dataset", "Folder", "Screen", "Plate"})
    RemoveChildren(ome, name);
}

// A plane with no UUID is in the file that holds the XML, whatever its name.
void RemoveFiles(pugi::xml_node ome) {
  ome.remove_attribute("UUID");
  for (const pugi::xml_node image : Children(ome, "Image")) {
    std::map<std::string, std::string> files;
    for (const pugi::xml_node run : Children(Child(image, "Pixels"), "TiffData")) {
      files.emplace(Child(run, "UUID").attribute("FileName").value(), "");
      RemoveChildren(run, "UUID");
    }
    // Programs also name the image after its file.
    pugi::xml_attribute name = image.attribute("Name");
    name.set_value(absl::StrReplaceAll(name.value(), files).c_str());
  }
}

}  // namespace

bool IsOme(std::string_view description) {
  return absl::StrContains(description, "<OME") || absl::StrContains(description, ":OME ");
}

std::vector<StackAxis> OmeAxes(std::string_view xml, int64_t pages, const Warn& warn) {
  pugi::xml_document document;
  ParseXml(xml, document);
  const pugi::xml_node ome = Child(document, "OME");
  if (ome.empty()) {
    warn("its OME metadata is damaged, so its pages are read as one stack");
    return {};
  }
  if (const pugi::xml_node link = Child(ome, "BinaryOnly"); !link.empty()) {
    warn(absl::StrCat("it is one file of the OME set that ",
                      Quote(link.attribute("MetadataFile").value()),
                      " describes, and only its own planes are read"));
    return {};
  }
  const OmePlanes planes = PlanesOf(ome, pages);
  if (planes.partial()) {
    const std::string others =
        "; other files, such as " + Quote(planes.other_file) + ", are not read";
    warn(absl::StrCat("it holds only ", pages, " of the ", planes.described,
                      " planes that its OME metadata describes",
                      planes.other_file.empty() ? "" : others));
  }
  return GridOf(planes);
}

bool OmeIsCalibrated(std::string_view xml) {
  return absl::StrContains(xml, "PhysicalSize") || absl::StrContains(xml, "TimeIncrement");
}

std::string OmeAfter(const TiffChange& change, std::vector<std::string>& lost) {
  const std::string& xml = change.source.metadata.description;
  pugi::xml_document document;
  ParseXml(xml, document);
  const pugi::xml_node ome = Child(document, "OME");
  const OmePlanes planes = PlanesOf(ome, change.source.size.pages);
  const std::optional<PlanePlace>& first = planes.places[change.source.first_page];
  const bool same = change.KeepsPages() && !planes.partial();
  const bool named = change.Length('?') == 1 && change.Length('i') == 1;
  if (!first || TypeName(change.dtype).empty() || (!same && !named)) {
    lost.emplace_back("OME metadata");
    if (OmeIsCalibrated(xml)) lost.emplace_back("calibration");
    return "";
  }
  RemoveFiles(ome);
  if (!same) KeepOneImage(ome, (*first)[kImageAxis], lost);
  for (const pugi::xml_node image : Children(ome, "Image")) {
    DescribePlane(Child(image, "Pixels"), change, lost);
    if (!same) DescribeStack(Child(image, "Pixels"), change, lost);
  }
  return ToText(document);
}

}  // namespace gpulane::client
