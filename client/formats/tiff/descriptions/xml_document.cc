#include "client/formats/tiff/descriptions/xml_document.h"

#include <sstream>

namespace gpulane::client {
namespace {

// pugixml removes a node by recursion, so deeper nesting could overflow the stack.
constexpr int kMaxDepth = 256;

struct DepthCheck : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& /*node*/) override { return depth() < kMaxDepth; }
};

}  // namespace

void ParseXml(std::string_view text, pugi::xml_document& document) {
  constexpr unsigned kOptions =
      pugi::parse_default | pugi::parse_declaration | pugi::parse_comments;
  DepthCheck check;
  if (!document.load_buffer(text.data(), text.size(), kOptions, pugi::encoding_utf8) ||
      !document.traverse(check)) {
    document.reset();
  }
}

std::string ToText(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw | pugi::format_no_declaration, pugi::encoding_utf8);
  return text.str();
}

std::vector<pugi::xml_node> Children(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node child : parent) {
    const std::string_view whole = child.name();
    if (whole.substr(whole.find(':') + 1) == name) found.push_back(child);
  }
  return found;
}

pugi::xml_node Child(pugi::xml_node parent, std::string_view name) {
  const std::vector<pugi::xml_node> found = Children(parent, name);
  return found.empty() ? pugi::xml_node() : found[0];
}

bool RemoveChildren(pugi::xml_node parent, std::string_view name) {
  const std::vector<pugi::xml_node> found = Children(parent, name);
  for (const pugi::xml_node child : found) parent.remove_child(child);
  return !found.empty();
}

}  // namespace gpulane::client
