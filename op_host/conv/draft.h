// A convolution's plan while its methods are being chosen. Drafts are cheap to copy and to price,
// because their copies are planned only at the end.
#pragma once

#include "op_host/common/chip.h"
#include "op_host/common/plan.h"

namespace ascops {

// Launches run stage by stage, so that all the products' copies can share some.
enum class Stage : uint8_t { kFill, kPrepack, kPack, kWeights, kImage, kUnpack, kUnpackAgain };

class Draft {
 public:
  // With `together`, the two products run side by side on the cube, in one launch.
  Draft(const Chip& chip, bool together) : chip_(&chip), together_(together), lent_(together) {}

  Tensor Reserve(const Layout& layout);
  // For an operand of the weight gradient, which is done with it before an image is written: takes
  // that image's place in the workspace, if it is large enough.
  Tensor Borrow(const Layout& layout);
  // Sums over the axes where `to` has size 1.
  void Copy(Stage stage, const Tensor& from, const Tensor& to);
  void Zero(const Tensor& tensor);
  // An earlier copy of `from` into the workspace, with these strides and this dtype.
  const Tensor* FindPacked(const Tensor& from, const Layout& layout) const;
  // The launch takes `microseconds` on a `share` of the chip.
  void Add(Stage stage, double microseconds, std::function<Launch()> launch, double share = 1);

  void NotePaddedFilter() { pads_filter_ = true; }

  bool pads_filter() const { return pads_filter_; }
  uint64_t workspace_bytes() const { return workspace_bytes_; }
  bool together() const { return together_; }
  double Microseconds() const;
  double Microseconds(Stage stage) const;
  Plan Finish() const;

 private:
  struct Step {
    Stage stage;
    double microseconds;             // Of the whole chip.
    std::function<Launch()> launch;  // Empty for a copy.
    Tensor from;
    Tensor to;
    bool repacks = false;  // Otherwise the fold kernel makes the copy.
    double share = 1;
  };

  // The steps of each launch, in order.
  std::vector<std::vector<const Step*>> Launches() const;
  Launch RepackLaunch(const std::vector<const Step*>& copies) const;

  const Chip* chip_;
  std::vector<std::shared_ptr<const Step>> steps_;
  uint64_t workspace_bytes_ = 0;
  bool together_;
  bool lent_;
  bool pads_filter_ = false;
};

// A rough price, without the launch.
double CopyMicroseconds(const Layout& from, const Layout& to, const Chip& chip);

}  // namespace ascops
