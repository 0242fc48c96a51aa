#include "server/monitoring/metrics.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "base/mutex.h"
#include "base/reason.h"
#include "gpulane/v1/service.pb.h"
#include "prometheus/counter.h"
#include "prometheus/exposer.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"

namespace gpulane::server {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;

Histogram::BucketBoundaries Seconds() {
  return {1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100};
}

class Readings final : public prometheus::Collectable {
 public:
  explicit Readings(Metrics::Read read) : read_(std::move(read)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    for (const Reading& reading : read_()) {
      auto family = std::ranges::find(families, reading.name, &prometheus::MetricFamily::name);
      if (family == families.end()) {
        using enum prometheus::MetricType;
        family = families.insert(family, {reading.name, reading.help,
                                          reading.name.ends_with("_total") ? Counter : Gauge});
      }
      prometheus::ClientMetric& metric = family->metric.emplace_back();
      metric.counter.value = metric.gauge.value = reading.value;
      if (reading.label.empty()) continue;
      // The library escapes quotes, backslashes and line feeds, and no other control character.
      std::string value = Sanitize(reading.label_value);
      std::ranges::replace_if(value, absl::ascii_iscntrl, '?');
      metric.label = {{reading.label, value}};
    }
    return families;
  }

 private:
  const Metrics::Read read_;
};

class PrometheusMetrics final : public Metrics {
 public:
  PrometheusMetrics(const std::string& address, Read read)
      : readings_(std::make_shared<Readings>(std::move(read))),
        exposer_(std::vector<std::string>{"listening_ports", address, "num_threads", "4",
                                          "request_timeout_ms", "5000"}) {
    auto& stages = Histograms("gpulane_stage_seconds", "Time of calls in each stage.");
    const auto names = StagesOf({});
    for (size_t i = 0; i < kStages; ++i)
      stages_[i] = &stages.Add({{"stage", std::string(names[i].first)}}, Seconds());
    CreateAlertedSeries();
    exposer_.RegisterCollectable(registry_);
    exposer_.RegisterCollectable(readings_);
  }

  int port() const override { return exposer_.GetListeningPorts().front(); }

  void Count(const CallRecord& call) override {
    MutexLock lock(mutex_);
    const Outcome outcome = OutcomeOf(call);
    lock.Unlock();
    outcome.calls->Increment();
    outcome.seconds->Observe(call.milliseconds / 1000);
    if (call.timing == nullptr) return;
    const auto stages = StagesOf(*call.timing);
    for (size_t i = 0; i < kStages; ++i) stages_[i]->Observe(stages[i].second / 1000);
    bytes_in_.Increment(static_cast<double>(call.timing->bytes_in()));
    bytes_out_.Increment(static_cast<double>(call.timing->bytes_out()));
  }

 private:
  // Finding a series by its labels is slow, so these are kept.
  struct Outcome {
    Counter* calls = nullptr;
    Histogram* seconds = nullptr;
  };

  Family<Counter>& Counters(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry_);
  }
  Family<Histogram>& Histograms(const std::string& name, const std::string& help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry_);
  }

  // Prometheus sees no increase in a series that begins at 1. So the outcomes that
  // deploy/alerts.yml counts begin at 0.
  void CreateAlertedSeries() ABSL_LOCKS_EXCLUDED(mutex_) {
    const auto& service = *v1::RunRequest::descriptor()->file()->service(0);
    const MutexLock lock(mutex_);
    for (const absl::Status& status :
         {absl::OkStatus(), absl::InternalError(""), absl::UnauthenticatedError(""),
          Unavailable(kQueueFull, ""), Unavailable(kOutOfMemory, "")}) {
      for (int i = 0; i < service.method_count(); ++i)
        OutcomeOf({.method = service.method(i)->name(), .status = status});
    }
  }

  Outcome OutcomeOf(const CallRecord& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // Another label would split the series of the other codes, which dashboards already read.
    const std::string reason = absl::IsUnavailable(call.status) ? ReasonOf(call.status) : "";
    Outcome& outcome = outcomes_[{call.method, call.status.code(), reason}];
    if (outcome.calls != nullptr) return outcome;
    prometheus::Labels labels = {{"method", std::string(call.method)}};
    outcome.seconds = &seconds_.Add(labels, Seconds());
    labels["code"] = absl::StatusCodeToString(call.status.code());
    if (!reason.empty()) labels["reason"] = reason;
    outcome.calls = &calls_.Add(labels);
    return outcome;
  }

  const std::shared_ptr<prometheus::Registry> registry_ = std::make_shared<prometheus::Registry>();
  Family<Counter>& calls_ = Counters("gpulane_calls_total", "Calls that have ended.");
  Family<Histogram>& seconds_ = Histograms("gpulane_call_seconds", "Time of whole calls.");
  Family<Counter>& bytes_ =
      Counters("gpulane_copied_bytes_total", "Bytes copied to and from the devices.");
  Counter& bytes_in_ = bytes_.Add({{"direction", "in"}});
  Counter& bytes_out_ = bytes_.Add({{"direction", "out"}});
  std::array<Histogram*, kStages> stages_ = {};

  Mutex mutex_;
  absl::flat_hash_map<std::tuple<std::string_view, absl::StatusCode, std::string>, Outcome>
      outcomes_ ABSL_GUARDED_BY(mutex_);

  const std::shared_ptr<Readings> readings_;
  prometheus::Exposer exposer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Metrics>> Metrics::Serve(const std::string& address, Read read) {
  // The library reports errors only by exception.
  try {
    return std::make_unique<PrometheusMetrics>(address, std::move(read));
  } catch (const std::exception&) {
    return absl::FailedPreconditionError("cannot listen there: in use, or not this host's");
  }
}

}  // namespace gpulane::server
