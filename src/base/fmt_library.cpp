// Compiles fmt's engine once, so that every other file needs only the light <fmt/core.h>.
#include <fmt/format-inl.h>
