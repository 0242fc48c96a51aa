#include "server/process/lifecycle.h"

int main(int argc, char** argv) {
  return gpulane::server::RunDaemon(argc, argv, gpulane::OpenDevices);
}
