#include <bits/stdc++.h>

#include "check.h"

namespace fs = std::filesystem;

int main() {
    begin();
    fs::path folder = fs::current_path() / ("filesystem." + std::to_string(me));
    TRUE(fs::create_directories(folder / "a" / "b"));
    std::ofstream(folder / "a" / "first") << "some text";
    fs::copy_file(folder / "a" / "first", folder / "second");
    EQ(fs::file_size(folder / "second"), 9);
    EQ(std::distance(fs::recursive_directory_iterator(folder), {}), 4);
    TRUE(fs::equivalent(folder / "a" / "b" / "..", fs::canonical(folder / "a")) && fs::is_directory(fs::temp_directory_path()));
    try {
        failures += 1 + fs::file_size(folder / "absent");
    } catch (const fs::filesystem_error &error) {
        TRUE(error.code() == std::errc::no_such_file_or_directory && error.path1().filename() == "absent");
    }
    EQ(fs::remove_all(folder), 5);
    return end();
}
