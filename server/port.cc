#include "server/port.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fmt/format.h>
#include <poll.h>

#include <list>
#include <set>
#include <thread>

#include "core/base/text.h"

namespace whittle::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

// As PeerOf writes it.
std::string NameOf(const tcp::endpoint& peer) {
  asio::ip::address address = peer.address();
  if (address.is_v6() && address.to_v6().is_v4_mapped())
    address = make_address_v4(asio::ip::v4_mapped, address.to_v6());
  return address.is_v6()
             ? fmt::format("[{}]:{}", asio::ip::address_v6(address.to_v6().to_bytes()).to_string(), peer.port())
             : fmt::format("{}:{}", address.to_string(), peer.port());
}

}  // namespace

class Port::Loop {
 public:
  explicit Loop(Connections& connections) : connections_(connections) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { context_.stop(); }

  // On each address of the host that this machine has. Gives the port's number, or zero.
  uint16_t Listen(const std::string& host, const std::string& port) {
    error_code error;
    std::set<asio::ip::address> addresses;
    for (const auto& entry : tcp::resolver(context_).resolve(host, port, tcp::resolver::numeric_service, error))
      addresses.insert(entry.endpoint().address());
    number_ = static_cast<uint16_t>(ParseInteger(port).value_or(0));
    for (const asio::ip::address& address : addresses) {
      // Either way to write "all addresses" means both families.
      error = Bind(address.is_unspecified() ? asio::ip::address_v6::any() : address);
      if (error && address.is_unspecified()) error = Bind(asio::ip::address_v4::any());
      if (error == asio::error::address_in_use) return 0;
    }
    return acceptors_.empty() ? 0 : number_;
  }

  void Start(std::function<void(int socket)> serve) {
    serve_ = std::move(serve);
    for (tcp::acceptor& acceptor : acceptors_) Accept(acceptor);
    SweepSoon();
    thread_ = std::jthread([this] { context_.run(); });
  }

 private:
  error_code Bind(const asio::ip::address& address) try {
    const tcp::endpoint endpoint(address, number_);
    tcp::acceptor acceptor(context_, endpoint.protocol());
    acceptor.set_option(tcp::acceptor::reuse_address(true));
    if (address.is_v6()) acceptor.set_option(asio::ip::v6_only(false));
    acceptor.bind(endpoint);
    acceptor.listen();
    number_ = acceptor.local_endpoint().port();
    acceptors_.push_back(std::move(acceptor));
    return {};
  } catch (const boost::system::system_error& error) {
    return error.code();
  }

  void Accept(tcp::acceptor& acceptor) {
    acceptor.async_accept([this, &acceptor](error_code error, tcp::socket socket) {
      if (!error) {
        Admit(std::move(socket));
        return Accept(acceptor);
      }
      // Descriptors have run out, which accept says whether or not anyone waits. Closing takes its owner a moment.
      if (pollfd waiting{.fd = acceptor.native_handle(), .events = POLLIN}; poll(&waiting, 1, 0) > 0)
        connections_.CloseOne();
      std::this_thread::sleep_for(2ms);
      Accept(acceptor);
    });
  }

  void Admit(tcp::socket socket) try {
    socket.set_option(tcp::no_delay(true));
    socket.native_non_blocking(true);
    connections_.Add(NameOf(socket.remote_endpoint()), socket.native_handle());
    serve_(socket.release());
  } catch (const boost::system::system_error&) {  // NOLINT(bugprone-empty-catch): the peer has gone already.
  }

  void SweepSoon() {
    sweep_timer_.expires_after(1s);
    sweep_timer_.async_wait([this](error_code /*never cancelled*/) {
      connections_.Sweep();
      SweepSoon();
    });
  }

  Connections& connections_;
  asio::io_context context_;
  asio::steady_timer sweep_timer_{context_};
  std::list<tcp::acceptor> acceptors_;
  uint16_t number_ = 0;
  std::function<void(int socket)> serve_;
  std::jthread thread_;
};

Result<std::unique_ptr<Port>> Port::Open(std::string_view flag, const std::string& address, Connections& connections) {
  const std::string host = address.substr(0, address.rfind(':'));
  auto loop = std::make_unique<Loop>(connections);
  const uint16_t number =
      loop->Listen(host.starts_with('[') ? host.substr(1, host.size() - 2) : host, address.substr(host.size() + 1));
  if (number == 0)
    return Fail(Reason::kIoError,
                fmt::format("cannot listen on {}; give {} a free port of this host", Quoted(address), flag));
  return std::unique_ptr<Port>(new Port(std::move(loop), fmt::format("{}:{}", host, number)));
}

Port::Port(std::unique_ptr<Loop> loop, std::string address) : loop_(std::move(loop)), address_(std::move(address)) {}

Port::~Port() = default;

void Port::Start(std::function<void(int socket)> serve) { loop_->Start(std::move(serve)); }

}  // namespace whittle::server
