#include "server/metrics_endpoint.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <thread>

namespace whittle::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr std::chrono::seconds kMaxScrapeLength{30};

struct Scrape {
  boost::beast::tcp_stream stream;
  boost::beast::flat_buffer buffer;
  http::request<http::empty_body> request;
  http::response<http::string_body> response;
};

}  // namespace

class MetricsEndpoint::Loop {
 public:
  explicit Loop(std::function<std::string()> render) : render_(std::move(render)) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { context_.stop(); }

  // One request for each connection.
  void Serve(int socket) {
    const auto scrape = std::make_shared<Scrape>(boost::beast::tcp_stream(context_, asio::ip::tcp::v6(), socket));
    asio::post(context_, [this, scrape] {
      scrape->stream.expires_after(kMaxScrapeLength);
      http::async_read(
          scrape->stream, scrape->buffer, scrape->request, [this, scrape](error_code error, size_t /*bytes*/) {
            if (error) return;
            scrape->response = Answer(scrape->request);
            http::async_write(scrape->stream, scrape->response, [scrape](error_code /*error*/, size_t /*bytes*/) {});
          });
    });
  }

 private:
  http::response<http::string_body> Answer(const http::request<http::empty_body>& request) const {
    const std::string_view target = request.target();
    const bool is_found = target.substr(0, target.find('?')) == "/metrics";
    http::response<http::string_body> response(is_found ? http::status::ok : http::status::not_found, request.version(),
                                               is_found ? render_() : "The metrics are at /metrics.\n");
    response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
    response.keep_alive(false);
    response.prepare_payload();
    if (request.method() == http::verb::head) response.body().clear();
    return response;
  }

  std::function<std::string()> render_;
  asio::io_context context_;
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{context_.get_executor()};
  std::jthread thread_{[this] { context_.run(); }};
};

MetricsEndpoint::MetricsEndpoint(int64_t max_connections, std::function<std::string()> render)
    : connections_(max_connections), loop_(std::make_unique<Loop>(std::move(render))) {}

MetricsEndpoint::~MetricsEndpoint() = default;

Result<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Open(const std::string& address, int64_t max_connections,
                                                               std::function<std::string()> render) {
  std::unique_ptr<MetricsEndpoint> endpoint(new MetricsEndpoint(max_connections, std::move(render)));
  endpoint->port_ = WHITTLE_TRY(Port::Open("--metrics-listen", address, endpoint->connections_));
  endpoint->port_->Start([loop = endpoint->loop_.get()](int socket) { loop->Serve(socket); });
  return endpoint;
}

}  // namespace whittle::server
