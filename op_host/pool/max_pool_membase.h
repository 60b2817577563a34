// Plans A2's three methods for a max-pool gradient.
#pragma once

#include "op_host/pool/max_pool_method.h"
#include "op_kernel/pool/max_pool_grad.h"

namespace ascops::maxpool {

// The copies and conversions around a method. Along D and H the search gives a piece's size. Its
// further axes are the number of pieces in a tile along each, and the output's buffers.
class MemBaseMethod : public MaxPoolGradMethod<MemBaseGradTiling> {
 protected:
  using Method = MemBaseGradTiling::Method;

  MemBaseMethod(const MaxPoolWindows& pool, const Chip& chip, BoxForm form, Method method)
      : MaxPoolGradMethod(pool, chip, form, kPlanes) {
    tiling_.method = method;
    tiling_.compensates = pool.MostTerms() > kMostPlainTerms;
    const auto most = [&](uint32_t i) { return method == Method::kLines ? pool.axes[i].cells : 1; };
    lengths_.insert(lengths_.end(), {most(kDepth), most(kHeight), 2});
  }

  // Sizes the method's buffers and adds its work. Returns the bytes of its own buffers.
  virtual std::optional<uint64_t> AddMethod(const Extents& piece, Work& setup, Work& chunk,
                                            Work& each_piece) = 0;

  // For the methods that compare: offers of `words`, with colours along the axes from `first` on.
  std::optional<uint64_t> SetCompare(int64_t words, uint32_t first) {
    CompareTiling& compare = tiling_.compare;
    int64_t all_colours = 1;
    for (uint32_t i = 0; i < kSpatialAxes; ++i) {
      const PoolAxis& axis = tiles_.axes[i];
      const Colouring colouring(axis);
      const int64_t colours = i < first         ? 1
                              : axis.adaptive() ? CeilDiv(axis.windows, axis.cells) + 1
                                                : (axis.even.span - 1) / colouring.shift + 1;
      const long double largest = (tiles_.tile[i] + 1.0L) * colouring.factor +
                                  (1.0L + colours) * (colouring.shift + colouring.divisor);
      if (colours > kMostPlainTerms || (i >= first && largest >= kExactInTables))
        return std::nullopt;
      all_colours *= compare.colours[i] = colours;
    }
    if (tiling_.compensates || all_colours > kMostPlainTerms ||
        words > kMostRepeats * kRepeatFloats)
      return std::nullopt;
    compare.unit = form_ == BoxForm::kSideBySide ? kBlockFloats : 1;
    compare.list_words = RoundUp(words, kRepeatFloats);
    compare.offsets = compare.list_words / compare.unit;
    compare.sources = SamePitches() ? 1 : 2;
    return WordBytes(compare.TableWords()) + WordBytes(compare.list_words) +
           WordBytes(compare.BitWords()) + WordBytes(kRepeatFloats);
  }

  void NeedScratch(uint32_t words) {
    tiling_.scratch_words = std::max(tiling_.scratch_words, words);
  }

 private:
  double Price(const TileSizes& sizes) override {
    TileSizes whole = sizes;
    const bool in_pieces = tiling_.method == Method::kLines;
    for (const uint32_t i : {kDepth, kHeight}) {
      tiling_.piece[i] = Rounded(tiles_.axes[i], sizes[i]);
      if (in_pieces) whole[i] = std::min(tiling_.piece[i] * sizes[kPoolAxes + i], kLongestTileSide);
    }
    const double chunks = SetTiles(whole, tiling_.method != Method::kScalar);
    if (chunks == 0) return kImpossible;
    tiling_.out_buffers = sizes[kPoolAxes + 2];
    Extents piece = TileSize();
    double pieces = 1;
    for (const uint32_t i : {kDepth, kHeight}) {
      piece[i] = tiling_.piece[i] = std::min(piece[i], tiling_.piece[i]);
      pieces *= CeilDiv(tiles_.tile[i], piece[i]);
    }
    if (!ArrangeOutput(piece)) return kImpossible;

    Work setup(chip_);
    Work chunk = LoadWork();
    Work each_piece(chip_);
    tiling_.scratch_words = 0;
    for (const BoxLayout* box : {&tiling_.grads, &tiling_.indices, &tiling_.out}) {
      (box == &tiling_.out ? each_piece : chunk).Convert(*box);
      if (box->transposed_planes != 0 && box->element_bytes != sizeof(float))
        NeedScratch(box->elements);
    }
    each_piece.Copy(tiling_.out, piece, false);
    const std::optional<uint64_t> own_bytes = AddMethod(piece, setup, chunk, each_piece);
    if (!own_bytes) return kImpossible;
    // With one buffer, a piece cannot be converted until the one before has left.
    if (tiling_.out_buffers == 1) each_piece.waits += 0.2 * chip_.mhz + 0.15 * each_piece.vector;
    Work tile(chip_);
    tile.Add(chunk, chunks);
    tile.Add(each_piece, pieces);

    uint64_t bytes = *own_bytes + QueueBytes(tiling_.grads, 1) + QueueBytes(tiling_.indices, 1) +
                     QueueBytes(tiling_.out, tiling_.out_buffers);
    for (const uint32_t words : {ChunkWords(tiling_.grads), ChunkWords(tiling_.indices),
                                 tiling_.SumWords(), tiling_.scratch_words})
      bytes += WordBytes(words);
    return Total(setup, tile, std::max(chunks, std::sqrt(pieces)), bytes);
  }

  bool SamePitches() const {
    for (uint32_t i = 0; i < kPoolAxes; ++i) {
      if (tiling_.grads.VectorPitch(i) != tiling_.indices.VectorPitch(i)) return false;
    }
    return tiling_.grads.elements == tiling_.indices.elements;
  }
};

class CellMethod final : public MemBaseMethod {
 public:
  CellMethod(const MaxPoolWindows& pool, const Chip& chip, BoxForm form)
      : MemBaseMethod(pool, chip, form, Method::kCells) {}

 private:
  std::optional<uint64_t> AddMethod(const Extents& piece, Work& setup, Work& chunk,
                                    Work& /*each_piece*/) override {
    long double last_index = 0;
    for (uint32_t i = 0; i < kSpatialAxes; ++i)
      last_index += (piece[i] - 1.0L) * IndexStep(tiles_.axes, i);
    // Floats number the cells.
    if (form_ != BoxForm::kSideBySide || last_index >= 1 << 24) return std::nullopt;
    const std::optional<uint64_t> bytes = SetCompare(tiling_.out.elements, kDepth);
    if (!bytes) return std::nullopt;
    const CompareTiling& compare = tiling_.compare;
    NeedScratch(compare.list_words);

    Work tables(chip_);
    const double along_axes =
        compare.colours[kDepth] + compare.colours[kHeight] + compare.colours[kWidth];
    tables.Vector(compare.sources * (20 + 9 * along_axes + 5 * compare.Colours()), compare.offsets);
    setup.Add(tables, 1);
    chunk.Add(tables, std::min(1.0, Changes(kDepth) + Changes(kHeight) + Changes(kWidth)));
    chunk.Vector(1, tiling_.indices.elements);
    chunk.Vector(2.0 * compare.Colours(), compare.list_words, 3);
    chunk.Vector(3.0 * compare.Colours() - 1, compare.list_words);
    chunk.scalar += 60 + 50 * compare.Colours();
    return bytes;
  }
};

class LineMethod final : public MemBaseMethod {
 public:
  LineMethod(const MaxPoolWindows& pool, const Chip& chip, BoxForm form)
      : MemBaseMethod(pool, chip, form, Method::kLines) {
    // Long lines, in pieces of one depth.
    own_start_ = {1, pool.axes[kHeight].even.span, kLongestTileSide, 1, 4, starts_[kDepth], 1, 1};
  }

 private:
  std::optional<uint64_t> AddMethod(const Extents& piece, Work& setup, Work& chunk,
                                    Work& each_piece) override {
    const PoolAxis& height = tiles_.axes[kHeight];
    const auto most_over = [&](uint32_t i) {
      return MostWindows(tiles_.axes[i], piece[i], std::gcd(piece[i], tiles_.tile[i]));
    };
    const int64_t rows = most_over(kHeight);
    if (std::max(rows, std::min(height.Taps(), rows * piece[kHeight])) > kMostRows ||
        height.even.span > INT32_MAX / 4)
      return std::nullopt;
    // A comparison that starts at any row reads whole repeats.
    const std::optional<uint64_t> bytes = SetCompare(rows * tiling_.Line() + kRepeatFloats, kWidth);
    if (!bytes) return std::nullopt;
    const CompareTiling& compare = tiling_.compare;
    NeedScratch(3 * compare.list_words);

    const double colours = compare.Colours();
    Work tables(chip_);
    tables.Vector(compare.sources * (25 + 12 * colours), compare.offsets);
    setup.Add(tables, 1);
    setup.Vector(12, tiling_.Line());
    chunk.Add(tables, Changes(kWidth));

    // On average, the windows over a piece, and the taps of theirs that fall inside it.
    const auto over = [&](uint32_t i) {
      const PoolAxis& axis = tiles_.axes[i];
      return std::min(static_cast<double>(most_over(i)),
                      static_cast<double>(piece[i] + axis.even.span - 1) * Density(axis));
    };
    const auto taps_in = [&](uint32_t i) {
      return piece[i] * static_cast<double>(tiles_.axes[i].Taps()) * Density(tiles_.axes[i]);
    };
    const double line = tiling_.Line();
    const double offers = over(kDepth) * colours;
    const double offered = over(kHeight) * line;
    const double slices =
        piece[kDepth] * MeanTaps(tiles_.axes[kDepth]) * Density(tiles_.axes[kDepth]) * colours;
    const double sweeps = std::clamp(taps_in(kHeight), 1.0, static_cast<double>(height.Taps()));
    const double adds = height.even.stride == 1
                            ? sweeps
                            : std::clamp(taps_in(kHeight), 1.0, sweeps * tiling_.Strips());
    const bool one_piece = piece[kHeight] == tiles_.tile[kHeight];
    const double relisted = one_piece ? Changes(kHeight) : (height.adaptive() ? 1 : 0.3);
    each_piece.Vector(1, tiling_.SumWords());
    each_piece.Vector(relisted * over(kHeight), line);
    if (!one_piece || tiles_.chunk[kDepth] > 1)
      each_piece.Vector(2 * offers * compare.sources, offered / compare.unit);
    each_piece.Vector(2 * offers, offered, compare.unit == 1 ? 13 : 3);
    each_piece.Vector(offers, offered);
    each_piece.Vector(2 * slices * sweeps, taps_in(kHeight) * line / sweeps);
    each_piece.Vector(slices * adds, taps_in(kHeight) * line / adds);
    each_piece.scalar += 250 + relisted * 40 * (over(kHeight) + sweeps) + 80 * over(kDepth) +
                         70 * offers + slices * (30 + 30 * sweeps - 3 * adds);
    return *bytes + WordBytes(tiling_.Line());
  }
};

class ScalarMethod final : public MemBaseMethod {
 public:
  ScalarMethod(const MaxPoolWindows& pool, const Chip& chip)
      : MemBaseMethod(pool, chip, BoxForm::kAsStored, Method::kScalar) {}

 private:
  std::optional<uint64_t> AddMethod(const Extents& /*piece*/, Work& /*setup*/, Work& chunk,
                                    Work& each_piece) override {
    each_piece.Vector(1, tiling_.SumWords());
    tiling_.linear = IsLinear();
    chunk.scalar += ChunkWindows() * ((tiling_.linear ? 70 : 90) + (tiling_.compensates ? 35 : 0));
    chunk.scalar += each_piece.vector;  // It waits for the vector unit.
    return 0;
  }
};

}  // namespace ascops::maxpool
