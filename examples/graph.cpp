// The mean of each row of a 2x3 matrix, as a graph of one node. Run it with
//
//   export ASCEND_CUSTOM_OPP_PATH=$(python -m ascops opp)
#include <cstdio>
#include <map>
#include <vector>

#include "ge/ge_api.h"
#include "graph/operator_factory.h"

static bool RunMean(const std::map<ge::AscendString, ge::AscendString>& options) {
  const ge::TensorDesc matrix(ge::Shape({2, 3}), ge::FORMAT_ND, ge::DT_FLOAT);
  ge::Operator data = ge::OperatorFactory::CreateOperator("matrix", "Data");
  data.UpdateInputDesc("x", matrix);
  data.UpdateOutputDesc("y", matrix);

  ge::Operator mean = ge::OperatorFactory::CreateOperator("mean", "AscopsReduceMean");
  if (mean.IsEmpty()) {
    std::fprintf(stderr, "no AscopsReduceMean; see `python -m ascops doctor`\n");
    return false;
  }
  mean.SetInput("x", data).SetAttr("axes", std::vector<int64_t>{1});

  ge::Graph graph("means");
  graph.SetInputs({data}).SetOutputs(std::vector<ge::Operator>{mean});

  const float values[] = {1, 2, 3, 10, 20, 60};
  const ge::Tensor input(matrix, reinterpret_cast<const uint8_t*>(values), sizeof(values));
  std::vector<ge::Tensor> outputs;
  ge::Session session(options);
  if (session.AddGraph(0, graph) != ge::SUCCESS) return false;
  if (session.RunGraph(0, {input}, outputs) != ge::SUCCESS) return false;
  const auto* means = reinterpret_cast<const float*>(outputs[0].GetData());
  std::printf("%g %g\n", means[0], means[1]);
  return true;
}

int main() {  // NOLINT(bugprone-exception-escape)
  const std::map<ge::AscendString, ge::AscendString> options = {{"ge.exec.deviceId", "0"},
                                                                {"ge.graphRunMode", "0"}};
  if (ge::GEInitialize(options) != ge::SUCCESS) return 1;
  const bool ran = RunMean(options);
  return ge::GEFinalize() == ge::SUCCESS && ran ? 0 : 1;
}
