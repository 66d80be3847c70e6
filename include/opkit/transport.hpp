#pragma once

#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "opkit/outcome.hpp"

namespace opkit {

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;  ///< Each is `Name: value`.
  std::string body;
  bool direct = false;  ///< It must not go through a proxy.
  std::stop_token stop;
};

struct HttpHead {
  int status = 0;
  std::map<std::string, std::string> headers;  ///< By lower-case name.
};

/// Gets the body piece by piece. Returning false ends the transfer, which is then no error.
using HttpSink = std::function<bool(const HttpHead&, std::string_view bytes)>;

/// Makes one POST and follows no redirect. `unavailable` is a failed connection, which is tried again.
using Transport = std::function<Result<HttpHead>(const HttpRequest&, const HttpSink&)>;

/// libcurl. This alone needs the CMake target `opkit::curl`.
Transport curl_transport();

}  // namespace opkit
