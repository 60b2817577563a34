// Plans the forward max pool.
#pragma once

#include "op_host/pool/max_pool_method.h"
#include "op_kernel/pool/max_pool.h"

namespace ascops::maxpool {

class PassMethod final : public MaxPoolMethod<MaxPoolTiling> {
 public:
  PassMethod(const MaxPoolWindows& pool, const Chip& chip, BoxForm form)
      : MaxPoolMethod(pool, chip, form, kPlanes),
        input_(pool.cells, false, form == BoxForm::kOnePlaneRows ? BoxForm::kOnePlane : form),
        outputs_(pool.values, true, form, &pool.indices) {
    // Along a spatial axis the search counts taps. Less than a window's are a chunk.
    std::array<int64_t, kSpatialAxes> lengths{};
    for (uint32_t i = 0; i < kSpatialAxes; ++i) {
      const PoolAxis& axis = pool.axes[i];
      taps_[i] = std::min(axis.Taps(), CeilDiv(axis.cells, axis.dilation));
      lengths[i] = std::min(taps_[i], kLongestTileSide) * std::min(axis.windows, kLongestTileSide);
      starts_.push_back(std::min(taps_[i], kLongestTileSide));
    }
    SetLengths(lengths);
    // Two more axes: the input's buffers, and on A2 the KiB that groups of taps may take.
    lengths_.push_back(QueueDepth(chip));
    lengths_.push_back(chip.regbase ? 1 : 128);
    tiling_.index_bias = pool.index_bias;
    tiling_.long_indices = pool.PlaneCells() + pool.index_bias > INT32_MAX && chip.regbase &&
                           pool.indices.dtype == Dtype::kInt64;
  }

 private:
  double Price(const TileSizes& sizes) override {
    const double chunks = SetTiles(sizes);
    if (chunks == 0) return kImpossible;
    const auto input = input_.Arrange(ChunkSize(), WholePlanes(),
                                      {tiles_.CellStep(0), tiles_.CellStep(1), tiles_.CellStep(2)});
    const auto values = outputs_.Arrange(TileSize(), Whole(TileSize(), pool_.values));
    if (!input || !values) return kImpossible;
    tiling_.input = *input;
    tiling_.values = *values;
    tiling_.indices = outputs_.ForTwin(*values);
    tiling_.input_buffers = sizes[kPoolAxes];
    tiling_.planes_beside = tiles_.tile[kPlanes];

    Work setup(chip_);
    Work chunk(chip_);
    Work tile(chip_);
    chunk.Copy(*input, ChunkSize(), true);
    const bool in_place =
        input->dtype == Dtype::kFloat32 && input->transposed_planes == 0 && pool_.index_bias == 0;
    if (!in_place) chunk.Convert(*input);
    const bool staged = input->transposed_planes != 0 && input->dtype != Dtype::kFloat32;
    work_words_ = {in_place ? 0 : input->elements, staged ? input->elements : 0};
    if (!SetPasses(sizes[kPoolAxes + 1] << 10, chunks, setup, chunk, tile)) return kImpossible;

    const MaxPoolPass& last = tiling_.passes[tiling_.pass_count - 1];
    const uint32_t result_words = std::max(last.count, RoundUp(values->elements, kRepeatFloats));
    Need(tiling_.pass_count, last.Words() + result_words);
    Need(tiling_.pass_count + 1, std::max(2 * last.count, result_words));
    tiling_.best_words = chunks > 1 ? result_words : 0;
    AddIndexing(setup, chunk, tile);
    if (chunks > 1) Merge(chunk, last.count);
    if (chunks > 1 && chip_.is_host) chunk.Vector(1, last.count, 4);
    chunk.scalar += 150 + 100 * tiling_.pass_count;
    tile.Add(chunk, chunks);
    for (const BoxLayout* box : {&tiling_.values, &tiling_.indices}) {
      tile.Convert(*box);
      tile.Copy(*box, TileSize(), false);
    }
    // With one buffer, the next load cannot start until this one's data has been read.
    if (tiling_.input_buffers == 1 && !chip_.is_host)
      tile.waits += chunks * (0.3 * chip_.mhz + chunk.vector * (in_place ? 0.5 : 0.1));

    uint64_t bytes = QueueBytes(*input, tiling_.input_buffers) + QueueBytes(tiling_.values, 1) +
                     QueueBytes(tiling_.indices, 1);
    std::copy(work_words_.begin(), work_words_.end(), tiling_.work_words);
    for (const uint32_t words : {tiling_.table_words, work_words_[0], work_words_[1],
                                 2 * tiling_.best_words, 2 * tiling_.bit_words, kRepeatFloats})
      bytes += WordBytes(words);
    return Total(setup, tile, chunks, bytes);
  }

  // Returns the number of chunks in a tile, or 0.
  double SetTiles(const TileSizes& sizes) {
    SetPlanes(sizes);
    double chunks = 1;
    long double index_span = 0;
    std::array<double, kSpatialAxes> shared{};
    for (uint32_t i = kSpatialAxes; i-- > 0;) {
      const PoolAxis& axis = tiles_.axes[i];
      // Chunks must come in the order of their cells, so outside a cut axis they are one cell
      // thick.
      const int64_t size = chunks > 1 ? 1 : sizes[i];
      const int64_t windows = std::min(CeilDiv(size, taps_[i]), axis.windows);
      const long double span = SpanOf(axis, windows);
      const long double largest =
          axis.adaptive() ? (windows + 1.0L) * axis.windows + axis.cells : span;
      if (windows > 1 && std::max(span, largest) >= kExactInTables) return 0;
      tiles_.tile[i] = windows;
      tiles_.chunk[i] =
          windows > 1 ? std::min<int64_t>(span, axis.cells) : std::min(size, taps_[i]);
      if (windows == 1 && tiles_.chunk[i] < taps_[i]) {
        const double taps = std::min(MeanTaps(axis), static_cast<double>(taps_[i]));
        chunks *= std::max(tiles_.chunk[i] == 1 ? taps : std::ceil(taps / tiles_.chunk[i]), 1.01);
      }
      shared[i] = SharedCells(axis, windows > 1 ? axis.even.span : taps_[i]);
      index_span += (std::min<long double>(span, axis.cells) - 1) * IndexStep(tiles_.axes, i);
    }
    CountTiles(pool_.values, pool_.cells, input_bytes_, shared);
    return index_span <= INT32_MAX ? chunks : 0;
  }

  void Need(uint32_t pass, uint32_t words) {
    work_words_[pass % 2] = std::max(work_words_[pass % 2], words);
  }

  void Merge(Work& work, double words) const {
    if (chip_.regbase) return work.Vector(1, words, 5);
    work.Vector(4, words);
    work.Vector(2, words / 32);
  }

  Work PriceScan(const MaxPoolPass& pass) const {
    Work work(chip_);
    const bool first = pass.axis == kWidth;
    const double gathers = first ? 1 : 2;
    if (chip_.regbase) {
      const double gather = chip_.is_host && pass.unit == 1 ? 1.3 * chip_.costs->lanes : 2;
      work.Vector(1, pass.Words(), pass.taps * std::max(1 + gathers * gather, 5.0));
      for (uint32_t half = pass.Words() / 2; half >= pass.count; half /= 2) Merge(work, half);
      return work;
    }
    work.Vector(pass.taps * gathers, pass.Words(), pass.unit == 1 ? 13 : 3);
    if (first) work.Vector(pass.taps, pass.Words());
    Work merge(chip_);
    Merge(merge, pass.Words());
    work.Add(merge, pass.taps - 1);
    for (uint32_t half = pass.Words() / 2; half >= pass.count; half /= 2) Merge(work, half);
    return work;
  }

  // A2 gathers the taps after the first behind the results. Merging reads whole vectors.
  uint32_t ScanWords(const MaxPoolPass& pass) const {
    return (pass.taps > 1 && !chip_.regbase ? 4 : 2) * pass.Words() +
           (pass.groups > 1 ? kRepeatFloats : 0);
  }

  // Cuts the taps into as many groups as pay and fit.
  void Group(MaxPoolPass& pass, uint32_t taps, int64_t most_bytes) const {
    for (MaxPoolPass more = pass; !chip_.regbase && more.groups < taps;) {
      more.groups *= 2;
      more.taps = CeilDiv<uint32_t>(taps, more.groups);
      if (more.Words() > kMostRepeats * kRepeatFloats) return;
      if (ScanWords(more) * int64_t{4} <= most_bytes &&
          PriceScan(more).vector < PriceScan(pass).vector)
        pass = more;
    }
  }

  // Where the results are too few for a chip's vector, groups of taps can fill it.
  void FillVector(MaxPoolPass& pass, uint32_t results, uint32_t taps, int64_t most_bytes) const {
    if (chip_.is_host || 2 * results > kRepeatFloats) return;
    MaxPoolPass narrow = pass;
    for (narrow.count = kBlockFloats; narrow.count < results;) narrow.count *= 2;
    narrow.groups = kRepeatFloats / narrow.count;
    narrow.taps = CeilDiv<uint32_t>(taps, narrow.groups);
    narrow.unit = 1;
    Group(narrow, taps, most_bytes);
    if (PriceScan(narrow).vector < PriceScan(pass).vector) pass = narrow;
  }

  bool SetPasses(int64_t group_bytes, double chunks, Work& setup, Work& chunk, Work& tile) {
    const BoxLayout& out = tiling_.values;
    const auto lanes = static_cast<uint32_t>(chip_.costs->lanes);
    const uint32_t block = std::min(kBlockFloats, lanes);
    tiling_.pass_count = tiling_.table_words = tiling_.bit_words = 0;
    for (uint32_t axis = kSpatialAxes; axis-- > 0;) {
      if (axis != kWidth && IsIdle(axis)) continue;
      const uint32_t number = tiling_.pass_count++;
      MaxPoolPass& pass = tiling_.passes[number];
      // Before the pass along H, a depth still has all of the chunk's rows.
      const bool all_rows = axis == kWidth && !IsIdle(kHeight);
      const uint64_t rows = all_rows ? tiles_.chunk[kHeight] : tiles_.tile[kHeight];
      const uint64_t depth_pitch =
          all_rows ? rows * out.VectorPitch(kHeight) : out.VectorPitch(kDepth);
      const uint64_t words =
          ((axis == kDepth ? tiles_.tile : tiles_.chunk)[kDepth] - 1) * depth_pitch +
          rows * out.VectorPitch(kHeight);
      const int64_t dilation = tiles_.tile[axis] == 1 ? 1 : tiles_.axes[axis].dilation;
      const int64_t taps = std::min(taps_[axis], CeilDiv<int64_t>(tiles_.chunk[axis], dilation));
      if (words > (chip_.regbase ? UINT16_MAX : kMostRepeats * kRepeatFloats) || taps > INT16_MAX)
        return false;
      const bool aligned = number > 0 && depth_pitch % block == 0 &&
                           (axis == kDepth || out.VectorPitch(kHeight) % block == 0);
      pass = {RoundUp(words, lanes),
              static_cast<uint32_t>(depth_pitch),
              tiling_.table_words,
              static_cast<uint16_t>(taps),
              1,
              static_cast<uint8_t>(axis),
              static_cast<uint8_t>(form_ == BoxForm::kSideBySide || aligned ? block : 1)};
      Group(pass, taps, group_bytes);
      FillVector(pass, words, taps, group_bytes);
      if (uint64_t{pass.taps} * pass.Offsets() > chip_.ub_bytes) return false;
      tiling_.table_words += RoundUp(pass.taps * pass.Offsets(), kBlockFloats);
      tiling_.bit_words = std::max(tiling_.bit_words, RoundUp(pass.Words() / 32, kBlockFloats));
      Need(0, MaxPoolTiling::kTableScratch * pass.Offsets());
      Need(number + 1, ScanWords(pass));
      chunk.Add(PriceScan(pass), 1);

      Work table(chip_);
      table.Vector(40 + 2 * std::log2(pass.groups), 1.0 * pass.count / pass.unit);
      table.Vector(2 * pass.taps + 1, pass.Offsets());
      setup.Add(table, 1);
      const bool ragged = tiles_.tile[axis] == 1 && chunks > 1 && taps_[axis] % taps != 0;
      tile.Add(table, ragged ? 2 * chunks / std::ceil(1.0 * taps_[axis] / taps) : Changes(axis));
    }
    tiling_.table_words += kRepeatFloats;  // A register's load may run past the last table.
    return true;
  }

  void AddIndexing(Work& setup, Work& chunk, Work& tile) {
    const double instructions = 7 * SetIndexAxes() - 2;
    const uint32_t results = tiling_.passes[tiling_.pass_count - 1].count;
    const uint32_t entries =
        RoundUp(tiling_.passes[0].taps * tiling_.passes[0].Offsets(), kBlockFloats);
    const bool in_table =
        entries <= 2 * results && tiles_.count > 2 * int64_t{AtOnce(chip_.vector_cores, chip_)};
    tiling_.index_table = in_table ? tiling_.table_words : 0;
    chunk.Vector(in_table ? 1 : instructions, results);
    if (!in_table) return;
    tiling_.table_words += entries + kRepeatFloats;
    Need(0, 2 * entries);
    setup.Vector(instructions, entries);
    tile.Vector(instructions * Changes(kWidth), entries);
  }

  // Whether a pass would only copy.
  bool IsIdle(uint32_t axis) const {
    const PoolAxis& along = tiles_.axes[axis];
    return tiles_.tile[axis] == 1 ? tiles_.chunk[axis] == 1
                                  : along.even.span == 1 && along.even.stride == 1;
  }

  // Finds the axes at which indices do not go on from the axis inside. Returns how many they are.
  double SetIndexAxes() {
    tiling_.index_axes = 0;
    int64_t inner_pitch = 0;
    int64_t inner_step = 0;
    double count = 0;
    for (uint32_t i = kSpatialAxes; i-- > 0;) {
      if (tiles_.chunk[i] == 1 && (i > 0 || count > 0)) continue;
      const int64_t pitch = tiling_.input.VectorPitch(i);
      const int64_t step = IndexStep(tiles_.axes, i) * tiles_.CellStep(i);
      if (count > 0 && pitch % inner_pitch == 0 && step % inner_step == 0 &&
          pitch / inner_pitch == step / inner_step)
        continue;
      inner_pitch = pitch;
      inner_step = step;
      tiling_.index_axes |= 1U << i;
      ++count;
    }
    return count;
  }

  BoxArranger input_, outputs_;
  double input_bytes_ = pool_.cells.PayloadBytes();
  std::array<int64_t, kSpatialAxes> taps_{};  // The most that a window has inside the input.
  std::array<uint32_t, 2> work_words_{};
};

}  // namespace ascops::maxpool
