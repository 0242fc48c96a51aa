// "texture": every sample comes through a texture object and its cache. The texture lies over the
// array as it is, because a pitched one would need aligned rows, and so a copy.
#include "gpu/ops/convolve/cuda/sweep.cuh"

namespace gpulane {
namespace {

// Textures have no 64-bit channels.
template <typename T>
using Texel = std::conditional_t<sizeof(T) == 8, int2, float>;

template <typename T>
class TextureReader {
 public:
  struct Source {
    cudaTextureObject_t texture;
    // The array's first element in it.
    int first;
  };

  __device__ TextureReader(Source source, const sweep::Tile& tile)
      : source_(source), tile_(tile), row_step_(tile.g.InputOffset(1, 0)), step_(tile.g.inner) {}

  __device__ void Prepare(const sweep::Patch& patch) {
    corner_ = source_.first + tile_.Offset<true>(patch.y, patch.x);
  }

  template <bool kInside>
  __device__ T At(const sweep::Patch& patch, int y, int x) const {
    if constexpr (kInside) {
      return Texture(corner_ + y * row_step_ + x * step_);
    } else {
      const int64_t offset = tile_.Offset<false>(patch.y + y, patch.x + x);
      return offset == kOutside ? T{0} : Texture(source_.first + offset);
    }
  }

 private:
  __device__ T Texture(int index) const {
    const auto texel = tex1Dfetch<Texel<T>>(source_.texture, index);
    T value;
    memcpy(&value, &texel, sizeof value);
    return value;
  }

  Source source_;
  const sweep::Tile& tile_;
  int row_step_;
  int step_;
  int corner_ = 0;
};

absl::StatusOr<int> Attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  RETURN_IF_CUDA_ERROR(cudaGetDevice(&device));
  RETURN_IF_CUDA_ERROR(cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

template <typename T>
absl::Status SweepTexture(const CudaContext& cuda, const Geometry& geometry,
                          const KernelArgs& args) {
  const View& input = args.operands[0];
  // An empty input is never read, and cannot be a texture.
  typename TextureReader<T>::Source source = {};
  if (input.spec.count() > 0) {
    ASSIGN_OR_RETURN(const int alignment, Attribute(cudaDevAttrTextureAlignment));
    source.first = reinterpret_cast<uintptr_t>(input.data) % alignment / sizeof(T);
    cudaResourceDesc resource = {.resType = cudaResourceTypeLinear};
    resource.res.linear.devPtr = input.as<T>() - source.first;
    resource.res.linear.desc = cudaCreateChannelDesc<Texel<T>>();
    resource.res.linear.sizeInBytes = (source.first + input.spec.count()) * sizeof(T);
    const cudaTextureDesc plain = {};
    RETURN_IF_CUDA_ERROR(cudaCreateTextureObject(&source.texture, &resource, &plain, nullptr));
  }
  absl::Status status =
      sweep::Run<T, TextureReader<T>>(cuda, sweep::Layout(geometry), source, 0, args);
  // The object has to outlive the kernel.
  status.Update(CudaStatus(cudaStreamSynchronize(cuda.stream), "cudaStreamSynchronize"));
  if (source.texture != 0) {
    status.Update(CudaStatus(cudaDestroyTextureObject(source.texture), "cudaDestroyTextureObject"));
  }
  return status;
}

}  // namespace

absl::StatusOr<int64_t> MaxTextureElements(DType dtype) {
  const cudaChannelFormatDesc texel = SizeOf(dtype) == 8 ? cudaCreateChannelDesc<Texel<double>>()
                                                         : cudaCreateChannelDesc<Texel<float>>();
  int device = 0;
  size_t width = 0;
  RETURN_IF_CUDA_ERROR(cudaGetDevice(&device));
  RETURN_IF_CUDA_ERROR(cudaDeviceGetTexture1DLinearMaxWidth(&width, &texel, device));
  ASSIGN_OR_RETURN(const int alignment, Attribute(cudaDevAttrTextureAlignment));
  // A fetch takes an int.
  return std::min<int64_t>(width, std::numeric_limits<int>::max()) - alignment;
}

absl::Status ConvolveTexture(const CudaContext& cuda, const Geometry& geometry,
                             const KernelArgs& args) {
  return DispatchConvolved(args.results[0].spec.dtype,
                           [&]<typename T>() { return SweepTexture<T>(cuda, geometry, args); });
}

}  // namespace gpulane
