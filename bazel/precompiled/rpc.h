// common.h, and more for the sources that use protobuf or gRPC.
#include "common.h"
#include "google/protobuf/generated_message_bases.h"
#include "google/protobuf/generated_message_reflection.h"
#include "google/protobuf/message.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/impl/server_callback_handlers.h"
