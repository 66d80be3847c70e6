#include "core/base/text.hpp"
#include "features/trace/reading.hpp"

namespace opkit::trace {
namespace {

class OpkitReader final : public FormatReader {
 public:
  void read(Value record, Reading& reading) override {
    const std::string_view type = record["type"].text();
    if (type == "start") start(record, reading);
    if (type == "turn") turn(record, reading);
    if (type == "result") result(record, reading);
    if (type == "end") end(record, reading);
  }

 private:
  void start(Value record, Reading& reading) {
    run_ = identity_of(record["id"]);
    turns_ = 0;
    reading.close_run();
    reading.run() = {.task = std::string(record["task"].text()),
                     .model = std::string(record["model"].text()),
                     .labels = record["labels"] ? record["labels"].json() : "",
                     .scripted = record["scripted"].is_true()};
  }

  void turn(Value record, Reading& reading) {
    const Identity turn = identity_from({run_, ++turns_});
    const Value usage = record["usage"];
    reading.count_tokens(turn, {usage["input_tokens"].count(), usage["output_tokens"].count(),
                                usage["cached_tokens"].count(), usage["estimated"].is_true()});
    reading.run().answer = record["text"].text();
    for (const Value asked : record["calls"]) {
      Call call = reading.new_call(asked["name"].text(), asked["arguments"]);
      call.identity = identity_from({turn, identity_of(asked["id"])});
      reading.hold(asked["id"].text(), std::move(call));
    }
  }

  static void result(Value record, Reading& reading) {
    Call call = reading.release(record["call_id"].text());
    set_output(call, output_of(record["text"]));
    call.output_bytes = record["stdout_bytes"].count() + record["stderr_bytes"].count();
    call.error = record["ok"].is(NodeKind::no);
    call.exit_code = record["exit_code"].integer();
    call.outcome = outcome_named(record["outcome"].text());
    call.declined = call.outcome == Outcome::denied && contains(call.text, "and was not approved");
    call.timed_out = call.outcome == Outcome::timeout;
    reading.answer(call);
  }

  static void end(Value record, Reading& reading) {
    Run& run = reading.run();
    run.ended = true;
    run.answer = record["answer"].text();
    run.scripted = run.scripted || record["scripted"].is_true();
    run.infrastructure =
        record["ending"].text() == "infrastructure" || record["ending"].text() == "cancelled";
    if (const auto time = record["duration_ms"].integer()) run.duration = std::chrono::milliseconds(*time);
    reading.close_run();
  }

  Identity run_ = 0;
  std::uint64_t turns_ = 0;
};

}  // namespace

std::unique_ptr<FormatReader> opkit_reader() { return std::make_unique<OpkitReader>(); }

}  // namespace opkit::trace
