#include "gpu/ops/rank/cuda/kernels.cuh"

namespace gpulane {

absl::StatusOr<Method> RankFilter::Choose(const CudaContext& cuda, Operands operands) const {
  ASSIGN_OR_RETURN(const Ranking ranking, Ranking::Of(*this, operands[0].spec));
  std::optional<Method> method = OfferExtremes(cuda, ranking);
  if (!method) method = OfferMedian(ranking);
  if (!method) method = OfferNetwork(cuda, ranking);
  return method ? *method : OfferSliding(cuda, *this, operands);
}

absl::Status RankFilter::Run(const CudaContext& cuda, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Ranking ranking, Ranking::Of(*this, args.operands[0].spec));
  if (args.method.algorithm == "extremes") return FindExtremes(cuda, ranking, args);
  if (args.method.algorithm == "sliding") return SlideWindows(cuda, ranking, args);
  return (OfferMedian(ranking) ? FindMedians : SortWindows)(cuda, ranking, args);
}

}  // namespace gpulane
