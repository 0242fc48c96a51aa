// What has to stay usable while a program exits, since gRPC's threads outlive main().
#include <openssl/crypto.h>

#include <cstdlib>

#include "client/rpc/channel_factory.h"
#include "gtest/gtest.h"

namespace gpulane {
namespace {

[[noreturn]] void UseTlsAndExit() {
  // Handlers run in reverse, so this one comes after any of OpenSSL's.
  std::atexit([] { std::_Exit(OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, nullptr) ? 0 : 1); });
  if (!client::ChannelFactory::For("127.0.0.1:1", {.tls = true})->Make()) std::_Exit(2);
  std::exit(3);
}

TEST(Exit, LeavesOpenSslWholeInAProgramThatUsedTls) {
  // It needs a process that has not used OpenSSL yet.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(UseTlsAndExit(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gpulane
