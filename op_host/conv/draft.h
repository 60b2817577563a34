// A convolution's plan while its methods are being chosen. Drafts are cheap to copy and to price,
// because their copies are planned only at the end.
#pragma once

#include "op_host/common/chip.h"
#include "op_host/common/plan.h"

namespace ascops {

// Launches run stage by stage, so that all the products' copies can share some.
enum class Stage : uint8_t { kFill, kPack, kWeights, kImage, kUnpack, kUnpackAgain };

class Draft {
 public:
  explicit Draft(const Chip& chip) : chip_(&chip) {}

  Tensor Reserve(const Layout& layout);
  // For an operand of the weight gradient, which is done with it before an image is written: takes
  // that image's place in the workspace, if it is large enough.
  Tensor Borrow(const Layout& layout);
  // Sums over the axes where `to` has size 1.
  void Copy(Stage stage, const Tensor& from, const Tensor& to);
  void Zero(const Tensor& tensor);
  // An earlier copy of `from` into the workspace, with these strides and this dtype.
  const Tensor* FindPacked(const Tensor& from, const Layout& layout) const;
  void Add(Stage stage, double microseconds, std::function<Launch()> launch);

  uint64_t workspace_bytes() const { return workspace_bytes_; }
  double Microseconds() const;
  Plan Finish() const;

 private:
  struct Step {
    Stage stage;
    double microseconds;
    std::function<Launch()> launch;  // Empty for a copy.
    Tensor from;
    Tensor to;
    bool repacks = false;  // Otherwise the fold kernel makes the copy.
  };

  // The steps of each launch, in order.
  std::vector<std::vector<const Step*>> Launches() const;
  Launch RepackLaunch(const std::vector<const Step*>& copies) const;

  const Chip* chip_;
  std::vector<std::shared_ptr<const Step>> steps_;
  uint64_t workspace_bytes_ = 0;
  bool lent_ = false;
};

// A rough price, without the launch.
double CopyMicroseconds(const Layout& from, const Layout& to, const Chip& chip);

}  // namespace ascops
