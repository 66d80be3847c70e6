// Compares folders: a list of structs, an enum, progress, a typed result and an image.
#include <opkit/opkit.hpp>

namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

BOOST_DEFINE_ENUM_CLASS(Unit, bytes, files)

struct Group {
  fs::path folder;
  std::string suffix;
};
BOOST_DESCRIBE_STRUCT(Group, (), (folder, suffix))

struct Usage {
  std::vector<std::size_t> amounts;
  std::size_t largest = 0;
  opkit::Image chart;
};
BOOST_DESCRIBE_STRUCT(Usage, (), (amounts, largest, chart))

// A GIF with a bar of up to 120 pixels for each amount. Each row is a block that resets the compression.
std::string bars(const Usage& usage) {
  const std::string size{'x', 0, static_cast<char>(usage.amounts.size() * 12), 0};
  std::string gif = "GIF87a" + size + "\x80\0\0\xff\xff\xff\x20\x60\xc0,\0\0\0\0"s + size + "\0\7"s;
  for (const auto amount : usage.amounts) {
    std::string row(amount * 120 / std::max<std::size_t>(usage.largest, 1), 1);
    row.resize(120);
    for (int y = 0; y < 12; ++y) gif += "y\x80" + (y < 9 ? row : std::string(120, 0));
  }
  return gif + "\1\x81\0;"s;
}

Usage compare(const std::vector<Group>& groups, Unit unit, const opkit::Progress& progress) {
  if (groups.size() > 20) throw std::length_error("the chart holds at most 20 groups");
  Usage usage;
  for (const auto& [folder, suffix] : groups) {
    progress(usage.amounts.size(), groups.size());
    auto& amount = usage.amounts.emplace_back();
    for (const auto& file : fs::recursive_directory_iterator(folder)) {
      if (!file.is_symlink() && file.is_regular_file() && file.path().native().ends_with(suffix))
        amount += unit == Unit::bytes ? file.file_size() : 1;
    }
    usage.largest = std::max(usage.largest, amount);
  }
  usage.chart = {bars(usage)};
  return usage;
}

}  // namespace

int main(int argc, char** argv) {
  using opkit::Arg;
  const opkit::Function tool(
      "compare", "Measure groups of files, and draw a bar for each",
      {Arg("groups", "In the chart's order").fields({Arg("suffix", "Such as .md").default_value("")}),
       Arg("unit", "What to count").default_value("bytes")},
      compare);
  return opkit::run_program(argc, argv, {.name = "usage", .description = "Disk usage", .ops = {tool}});
}
