// The XML that TIFF tags hold, through pugixml.
#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace gpulane::client {

// Leaves `document` empty if `text` is no XML.
void ParseXml(std::string_view text, pugi::xml_document& document);

std::string ToText(const pugi::xml_document& document);

// These go by the name without any namespace's prefix. A child that is absent is an empty node.
std::vector<pugi::xml_node> Children(pugi::xml_node parent, std::string_view name);
pugi::xml_node Child(pugi::xml_node parent, std::string_view name);
// Tells whether there were any.
bool RemoveChildren(pugi::xml_node parent, std::string_view name);

}  // namespace gpulane::client
