# shellcheck shell=sh

# Whether build/bin/opkit in the checkout $1 is newer than its sources. Folders count too, because adding
# or removing a file changes its folder. Ops write in examples/, so only the code there counts.
is_built() {
  [ -x "$1/build/bin/opkit" ] && [ -e "$1/build/.built" ] && [ -z "$(
    cd "$1" && find CMakeLists.txt CMakePresets.json cmake include src packaging packs web examples \
      -newer build/.built \
      \( ! -path 'examples*' -o -name '*.[ch]pp' -o -name CMakeLists.txt \) -print -quit 2>/dev/null
  )" ]
}
