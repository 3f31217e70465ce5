// Greedy text generation with a model of the Llama architecture, from token ids to token ids.
// llama.hpp has the model, and llama_weights.hpp reads its folder.
//
//     llama FOLDER COUNT TOKEN... [--float32] [--logits FILE.npy]
//
// Without arguments it checks itself on tiny random weights.
#include <charconv>
#include <iostream>
#include <span>

#include "llama_weights.hpp"

using namespace sinter;

namespace {

using Tokens = std::vector<std::int64_t>;

struct Generation {
  Tokens text;    // the prompt, and what follows it
  Tensor logits;  // that chose each new token: [count, vocabulary]
};

/// One call reads the whole prompt. Each further token is one launch of a CUDA graph, and the host
/// waits only at the end.
Generation generate(const llama::Model& model, Device device, Tokens text, std::int64_t count) {
  llama::Config config = model.config;
  const std::int64_t given = std::ssize(text);
  if (count < 1 || count > config.capacity - given) {
    throw std::runtime_error("the count must be positive, and the model takes at most " +
                             std::to_string(config.capacity) + " tokens in all");
  }
  if (std::ranges::max(text) >= config.vocabulary) {
    throw std::runtime_error("token ids must be below " + std::to_string(config.vocabulary));
  }
  config.capacity = given + count;
  text.resize(config.capacity);

  const llama::Step prefill(config, given);
  const Tensor onDevice = Tensor::fromHost(device, DataType::Int64, {config.capacity}, text);
  std::vector<Argument> state = {
      onDevice, Tensor::zeros(device, DataType::Int64, {1}),
      Tensor::fromHost(device, DataType::Float32, {config.depth / 2}, model.frequencies)};
  for (const auto& [name, sizes, isCache] : prefill.tensors) {
    state.emplace_back(isCache ? Tensor::zeros(device, config.type, sizes)
                               : model.load(name, sizes));
  }

  const Tensor newest = Tensor::empty(device, DataType::Float32, {1, config.vocabulary});
  const Tensor logits = Tensor::empty(device, DataType::Float32, {count, config.vocabulary});
  Fusion copying;
  copying.output(copying.input("row", DataType::Float32, newest.sizes()));
  const Executable keep = compile(copying, device);

  const Executable decode = compile(llama::Step(config, 1).fusion, device);
  const CudaGraph step(device, [&](Stream stream) { decode.runInto(state, {newest}, stream); });
  for (std::int64_t made = 0; made < count; ++made) {
    if (made == 0) {
      compile(prefill.fusion, device).runInto(state, {newest});
    } else {
      step();
    }
    keep.runInto({newest},
                 {logits.asStrided(newest.sizes(), newest.strides(), made * config.vocabulary)});
  }
  return {onDevice.toHost<std::int64_t>(), logits};
}

void print(std::span<const std::int64_t> tokens) {
  for (std::size_t place = 0; place < tokens.size(); ++place) {
    std::cout << (place == 0 ? "" : " ") << tokens[place];
  }
  std::cout << "\n";
}

/// Steps that use the caches must give what one pass over the whole text gives.
bool checkTinyModel(Device device) {
  const llama::Config tiny = {.layers = 2,
                              .width = 64,
                              .hidden = 96,
                              .heads = 4,
                              .keyHeads = 2,
                              .depth = 16,
                              .vocabulary = 50,
                              .capacity = 16};
  const llama::Model model = llama::randomModel(tiny, device);
  const Generation stepwise = generate(model, device, {3, 14, 15, 9, 26}, 4);
  const Generation atOnce =
      generate(model, device, {stepwise.text.begin(), stepwise.text.end() - 1}, 1);
  const std::vector<float> found = stepwise.logits.toHost<float>();
  const std::vector<float> wanted = atOnce.logits.toHost<float>();
  const std::span<const float> last = std::span(found).last(wanted.size());
  const auto isNear = [](float a, float b) { return std::abs(a - b) < 0.05F; };  // of about 1
  const bool right = std::ranges::equal(last, wanted, isNear) &&
                     stepwise.text.back() == std::ranges::max_element(last) - last.begin();
  std::cout << "tiny random weights on " << device.name() << ": ";
  print(stepwise.text);
  std::cout << "decoding " << (right ? "agrees" : "DISAGREES") << " with one pass over the text\n";
  return right;
}

std::int64_t wholeNumber(const std::string& word) {
  std::int64_t value = -1;
  const char* const end = word.data() + word.size();
  if (std::from_chars(word.data(), end, value).ptr != end || value < 0) {
    throw std::runtime_error("`" + word + "` is not a whole number");
  }
  return value;
}

}  // namespace

int main(int count, char** given) try {
  const Device device = Device::preferred();
  if (count == 1) return checkTinyModel(device) ? 0 : 1;

  DataType type = DataType::BFloat16;
  std::string logitsFile;
  Tokens numbers;
  for (int place = 2; place < count; ++place) {
    const std::string word = given[place];
    if (word == "--float32") {
      type = DataType::Float32;
    } else if (word == "--logits" && place + 1 < count) {
      logitsFile = given[++place];
    } else {
      numbers.push_back(wholeNumber(word));
    }
  }
  if (numbers.size() < 2) {
    throw std::runtime_error("usage: llama FOLDER COUNT TOKEN... [--float32] [--logits FILE.npy]");
  }
  const Generation made = generate(llama::openFolder(given[1], device, type), device,
                                   {numbers.begin() + 1, numbers.end()}, numbers[0]);
  print(std::span(made.text).last(numbers[0]));
  if (!logitsFile.empty()) saveNpy(made.logits, logitsFile);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
