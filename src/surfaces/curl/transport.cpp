#include "opkit/transport.hpp"

#include <curl/curl.h>

#include <cstdlib>
#include <memory>

#include "core/base/text.hpp"

namespace opkit {
namespace {

struct Transfer {
  const HttpSink* sink;
  HttpHead head;
  std::size_t head_size = 0;
  bool has_enough = false;
};

std::size_t on_header(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  constexpr std::size_t max_head_size = std::size_t{256} * 1024;
  auto& transfer = *static_cast<Transfer*>(context);
  const std::string_view line(bytes, size);
  if (line.starts_with("HTTP/")) {  // An interim response or a proxy's may have come before.
    const auto words = split(trim(line), ' ');
    transfer.head = {.status = words.size() > 1 ? parse_number<int>(words[1]).value_or(0) : 0};
  } else if (const auto colon = line.find(':'); colon != std::string_view::npos) {
    transfer.head.headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  transfer.head_size += size;
  return transfer.head_size <= max_head_size ? size : 0;
}

std::size_t on_body(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  transfer.has_enough = !(*transfer.sink)(transfer.head, {bytes, size});
  return transfer.has_enough ? 0 : size;
}

template <class Value>
void set_option(CURL* easy, CURLoption option, Value value) {
  curl_easy_setopt(easy, option, value);  // NOLINT(cppcoreguidelines-pro-type-vararg)
}

void configure(CURL* easy, const HttpRequest& request, const curl_slist* headers, Transfer& transfer) {
  set_option(easy, CURLOPT_URL, request.url.c_str());
  set_option(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  set_option(easy, CURLOPT_HTTPHEADER, headers);
  set_option(easy, CURLOPT_POSTFIELDS, request.body.data());
  set_option(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  set_option(easy, CURLOPT_HEADERFUNCTION, on_header);
  set_option(easy, CURLOPT_HEADERDATA, &transfer);
  set_option(easy, CURLOPT_WRITEFUNCTION, on_body);
  set_option(easy, CURLOPT_WRITEDATA, &transfer);
  set_option(easy, CURLOPT_NOSIGNAL, 1L);
  set_option(easy, CURLOPT_CONNECTTIMEOUT, 30L);
  // Ten minutes of silence. A slow model that keeps writing is bounded by the run's own time.
  set_option(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
  set_option(easy, CURLOPT_LOW_SPEED_TIME, 600L);
  if (request.direct) set_option(easy, CURLOPT_PROXY, "");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): opkit never changes its environment.
  if (const char* authorities = std::getenv("SSL_CERT_FILE")) set_option(easy, CURLOPT_CAINFO, authorities);
}

// Unlike curl_easy_perform, this sees a stop at once.
CURLcode perform(CURL* easy, const std::stop_token& stop) {
  constexpr int poll_ms = 20;
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(), curl_multi_cleanup);
  if (curl_multi_add_handle(multi.get(), easy) != CURLM_OK) return CURLE_FAILED_INIT;
  int running = 1;
  while (!stop.stop_requested() && curl_multi_perform(multi.get(), &running) == CURLM_OK && running > 0)
    curl_multi_poll(multi.get(), nullptr, 0, poll_ms, nullptr);
  const CURLMsg* done = curl_multi_info_read(multi.get(), &running);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-union-access)
  const CURLcode code = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(multi.get(), easy);
  return code;
}

Result<HttpHead> post(const HttpRequest& request, const HttpSink& sink) {
  Transfer transfer{&sink};
  std::string cause(CURL_ERROR_SIZE, '\0');
  // Else curl would wait for leave to send a large body.
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy(curl_easy_init(), curl_easy_cleanup);
  if (!easy || !headers) return fail(Outcome::internal, "cannot start libcurl");
  for (const auto& header : request.headers) curl_slist_append(headers.get(), header.c_str());
  configure(easy.get(), request, headers.get(), transfer);
  set_option(easy.get(), CURLOPT_ERRORBUFFER, cause.data());

  const CURLcode code = perform(easy.get(), request.stop);
  if (code == CURLE_OK || transfer.has_enough) return transfer.head;
  cause.resize(cause.find('\0'));
  if (cause.empty()) cause = curl_easy_strerror(code);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
    return fail(Outcome::bad_config, cause, "SSL_CERT_FILE names the authorities to trust");
  if (code == CURLE_URL_MALFORMAT) return fail(Outcome::invalid, cause, "check --base-url");
  if (transfer.head.status != 0) return fail(Outcome::unavailable, "the response broke off: " + cause);
  return fail(Outcome::unavailable, "cannot reach the model: " + cause,
              "check --base-url, and that the server runs");
}

}  // namespace

Transport curl_transport() {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  return post;
}

}  // namespace opkit
