// Which built-in nodes the pass replaces, and with what.
#include "acl/acl.h"
#include "op_api/runtime/selection.h"
#include "op_graph/call.h"
#include "op_host/common/default_rule.h"

namespace ascops::graph {
namespace {

Selection ReadSelection() {
  Selection selection;
  [[maybe_unused]] static const bool warned = [&] {
    std::vector<const char*> types;
    for (const Operator& op : Operators()) types.push_back(op.type);
    selection.WarnOfUnknown(types, /*of_graphs=*/true);
    return true;
  }();
  return selection;
}

// A graph may be compiled where there is no device to ask.
const Chip& ChipNamed(const char* soc) {
  const Chip* chip = FindFamily(soc);
  Require(chip != nullptr, "ascops has no kernels for the chip '", soc, "'");
  return *chip;
}

std::string_view FormatName(int32_t format) {
  if (format == ACL_FORMAT_NCHW) return "NCHW";
  if (format == ACL_FORMAT_NHWC) return "NHWC";
  return format == ACL_FORMAT_HWCN ? "HWCN" : "unlabelled";
}

bool Widens(const Port& from, const Port& to) {
  return (from.dtype == ACL_FLOAT16 || from.dtype == ACL_BF16) && to.dtype == ACL_FLOAT;
}

Replacement Translate(const Operator& op, const Builtin& builtin) {
  Replacement ours{builtin.node};
  auto& [inputs, attributes] = ours.node;
  if (op.shape_input) {
    const char* name = op.attributes[0].name;
    if (!builtin.shape_argument) throw InvalidArgument(Text(name, " is not a constant"));
    attributes[name] = *builtin.shape_argument;
  }
  if (op.builtin == std::string_view("Conv2DBackpropInput"))
    attributes["filter_format"] = FormatName(inputs[0].format);
  if (op.builtin == std::string_view("ReduceMean")) {
    attributes["dtype"] = int64_t{inputs[0].dtype};
    ours.folds_cast = builtin.before_cast && Widens(*builtin.before_cast, inputs[0]);
    if (builtin.before_cast && ours.folds_cast) inputs[0] = *builtin.before_cast;
  }
  for (const Attribute& attribute : op.attributes) {
    const bool missing = attributes.emplace(attribute.name, attribute.value).second;
    Require(!missing || !attribute.required, "it has no attribute ", attribute.name);
  }
  return ours;
}

}  // namespace

Replacement Replace(const Operator& op, const Builtin& builtin, const char* soc) {
  const Take take = ReadSelection().Of(op.type);
  Require(take != Take::kNever, "ASCOPS_OPERATORS leaves it out");
  const Chip& chip = ChipNamed(soc);
  Replacement ours = Translate(op, builtin);
  const Port output = Infer(op, ours.node);
  const auto plan = PlanNode(op, ours.node, chip);
  Require(output.shape == builtin.output.shape && output.dtype == builtin.output.dtype,
          "its output has shape ", builtin.output.shape, " and dtype ", builtin.output.dtype,
          "; ours would have ", output.shape, " and ", output.dtype);
  // A node costs no more to start than CANN's does.
  const Verdict verdict = ExpectsWin(*plan, chip, /*overhead_us=*/0);
  Require(verdict.wins || (take == Take::kAlways && !plan->launches.empty()), verdict.reason);
  return ours;
}

}  // namespace ascops::graph
