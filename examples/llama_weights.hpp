// Where a model's weights come from: a folder as the transformers library saves it, or chance.
#pragma once

// Without this, some releases of Boost print a note about their own headers.
#define BOOST_BIND_GLOBAL_PLACEHOLDERS

#include <algorithm>
#include <boost/property_tree/json_parser.hpp>
#include <filesystem>
#include <functional>
#include <numbers>
#include <stdexcept>

#include "llama.hpp"

namespace llama {

struct Model {
  Config config;
  std::vector<double> frequencies;
  /// Gives the weight of that name. A random model needs its sizes too.
  std::function<Tensor(const std::string& name, const Shape& sizes)> load;
};

using Json = boost::property_tree::ptree;

/// Llama 3.1 slows its slowest rotations by a factor, and blends those between.
inline void stretch(std::vector<double>& frequencies, const Json& rope) {
  const auto low = rope.get<double>("low_freq_factor");
  const auto high = rope.get<double>("high_freq_factor");
  for (double& frequency : frequencies) {
    const double turns =
        rope.get<double>("original_max_position_embeddings") * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    frequency *= kept + (1 - kept) / rope.get<double>("factor");
  }
}

inline Model readConfig(const std::filesystem::path& path) try {
  Json json;
  read_json(path.string(), json);
  const Json none;
  const Json rope = json.get_child("rope_parameters", json.get_child("rope_scaling", none));
  const std::string scaling = rope.get("rope_type", rope.get("type", "default"));
  if (json.get("model_type", "") != "llama" || json.get("hidden_act", "silu") != "silu" ||
      json.get("attention_bias", false) || json.get("mlp_bias", false) ||
      (scaling != "default" && scaling != "llama3")) {
    throw std::runtime_error(path.string() + ": this needs a model_type of llama, with silu, no " +
                             "biases, and a rope_type of default or llama3");
  }
  const auto size = [&](const std::string& key, std::int64_t otherwise = 0) {
    const std::int64_t value = json.get(key, otherwise);
    if (value < 1)
      throw std::runtime_error(path.string() + ": " + key + " is not a positive integer");
    return value;
  };
  Model model{};
  const std::int64_t heads = size("num_attention_heads");
  model.config = {.layers = size("num_hidden_layers"),
                  .width = size("hidden_size"),
                  .hidden = size("intermediate_size"),
                  .heads = heads,
                  .keyHeads = size("num_key_value_heads", heads),
                  .depth = size("head_dim", size("hidden_size") / heads),
                  .vocabulary = size("vocab_size"),
                  .capacity = size("max_position_embeddings", 2048),
                  .epsilon = json.get("rms_norm_eps", 1e-6),
                  .isTied = json.get("tie_word_embeddings", false)};
  model.frequencies =
      rotaryFrequencies(model.config.depth, rope.get("rope_theta", json.get("rope_theta", 1e4)));
  if (scaling == "llama3") stretch(model.frequencies, rope);
  return model;
} catch (const boost::property_tree::ptree_bad_path& error) {
  throw std::runtime_error(path.string() + ": " + error.what());
}

/// Puts matrices below each other.
inline Tensor stack(const std::vector<Tensor>& matrices) {
  Fusion fusion;
  std::vector<TensorView> pieces;
  for (const Tensor& matrix : matrices) {
    pieces.push_back(fusion.input("piece", matrix.dtype(), matrix.sizes()));
  }
  fusion.output(cat(pieces, 0));
  const std::vector<Argument> arguments(matrices.begin(), matrices.end());
  return compile(fusion, matrices[0].device())(arguments)[0];
}

/// Reads config.json, and finds the weights in any of the folder's safetensors files.
inline Model openFolder(const std::filesystem::path& folder, Device device, DataType type) {
  Model model = readConfig(folder / "config.json");
  model.config.type = type;
  std::vector<Safetensors> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const bool isHidden = entry.path().filename().string().starts_with('.');
    if (entry.path().extension() == ".safetensors" && !isHidden)
      files.emplace_back(entry.path().string());
  }
  const auto read = [=](const std::string& name) {
    for (const Safetensors& file : files) {
      if (file.contains(name)) return file.load(device, name, type);
    }
    throw std::runtime_error("no safetensors file in " + folder.string() + " has " + name);
  };
  model.load = [=](const std::string& name, const Shape&) {
    const std::size_t at = name.find("qkv");
    if (at == std::string::npos) return read(name);
    const auto part = [&](const char* one) { return read(std::string(name).replace(at, 3, one)); };
    return stack({part("q"), part("k"), part("v")});
  };
  return model;
}

/// Each weight depends only on its name, and is scaled so that activations stay near 1.
inline Model randomModel(const Config& config, Device device) {
  const auto load = [=](const std::string& name, const Shape& sizes) {
    std::vector<double> values =
        Tensor::randn(device, DataType::Float32, sizes, std::hash<std::string>()(name))
            .toHost<double>();
    const auto terms = static_cast<double>(sizes.back());
    for (double& value : values)
      value = sizes.size() == 1 ? 1 + value / 8 : value / std::sqrt(terms);
    return Tensor::fromHost(device, config.type, sizes, values);
  };
  return {config, rotaryFrequencies(config.depth, 1e4), load};
}

}  // namespace llama
