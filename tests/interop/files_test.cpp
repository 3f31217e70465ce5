#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <numeric>
#include <random>
#include <sstream>

#include "interop/read_bytes.hpp"
#include "sinter/support/text.hpp"
#include "support/test.hpp"

namespace sinter::test::files {

using enum DataType;
using detail::concat;
using Integers = std::vector<std::int64_t>;
namespace fs = std::filesystem;

std::string sample(const std::string& name) { return "tests/interop/samples/" + name; }

std::string bytesOf(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

Tensor npy(const std::string& name, std::optional<DataType> dtype = {}) {
  return loadNpy(Device::preferred(), sample(name + ".npy"), dtype);
}

Integers counting(int count) {
  Integers values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

struct Folder {
  Folder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
  ~Folder() { fs::remove_all(path); }
  auto fileCount() const { return std::distance(fs::directory_iterator(path), {}); }

  std::string path = fs::temp_directory_path() / "sinter-test-XXXXXX";
};

struct Typed {
  std::string name;
  DataType dtype;
  std::int64_t lowest = 0, highest = 0;
};
const std::vector<Typed> types = {{"b1", Bool},
                                  {"i1", Int8, INT8_MIN, INT8_MAX},
                                  {"u1", UInt8, 0, UINT8_MAX},
                                  {"i2", Int16, INT16_MIN, INT16_MAX},
                                  {"u2", Int32, 0, UINT16_MAX},
                                  {"i4", Int32, INT32_MIN, INT32_MAX},
                                  {"u4", Int64, 0, UINT32_MAX},
                                  {"i8", Int64, INT64_MIN, INT64_MAX},
                                  {"u8", Int64, 0, INT64_MAX},
                                  {"f2", Float16},
                                  {"f4", Float32},
                                  {"f8", Float64},
                                  {"bfloat16", BFloat16},
                                  {"float8_e4m3fn", Float8E4M3},
                                  {"float8_e5m2", Float8E5M2}};

/// What `six` in make_samples.py gives.
void checkSix(const Tensor& tensor, const Typed& type) {
  CAPTURE(type.name);
  CHECK(tensor.dtype() == type.dtype);
  CHECK(tensor.sizes() == Shape{2, 3});
  if (isFloating(type.dtype)) {
    CHECK(tensor.toHost<double>() == std::vector<double>{0, 1, -2, 0.5, -0.375, 96});
  } else {
    CHECK(tensor.toHost<std::int64_t>() ==
          (type.dtype == Bool ? Integers{0, 1, 1, 0, 0, 1}
                              : Integers{0, 1, 2, 100, type.lowest, type.highest}));
  }
}

std::string npyBytes(const std::string& header, const std::string& data) {
  return concat("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header, data);
}

std::string safetensorsBytes(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + data;
}

std::string npyRefusal(const std::string& bytes) {
  return messageOf<FileError>([&] { loadNpy(Device::emulator(), MemoryFile(bytes).path()); });
}

std::string safetensorsRefusal(const std::string& bytes) {
  return messageOf<FileError>([&] { Safetensors file(MemoryFile(bytes).path()); });
}

TEST_CASE("NumPy's files of every type load, in either byte order") {
  for (const Typed& type : types) {
    const bool untyped = type.dtype == BFloat16 || type.dtype == Float8E4M3;
    checkSix(npy(type.name, untyped ? std::optional(type.dtype) : std::nullopt), type);
    if (fs::exists(sample("big_" + type.name + ".npy"))) checkSix(npy("big_" + type.name), type);
  }
  checkSix(npy("big_f8", BFloat16), {"converted", BFloat16});
  CHECK(npy("u2", Float32).toHost<float>().back() == 65535);
}

TEST_CASE("NumPy's files of every version, order and rank load") {
  for (const char* name : {"cube", "version2", "version3", "fortran", "two_arrays"}) {
    CAPTURE(name);
    CHECK(npy(name).sizes() == Shape{2, 3, 4});
    CHECK(npy(name).toHost<std::int64_t>() == counting(24));
  }
  CHECK(npy("fortran").strides() == Shape{1, 2, 6});
  CHECK(npy("vector").sizes() == Shape{4});
  CHECK(npy("empty").sizes() == Shape{3, 0, 2});
  CHECK(npy("scalar").rank() == 0);
  CHECK(npy("scalar").toHost<double>() == std::vector{2.5});
}

TEST_CASE(".npy headers load as Python 2 and other writers spell them") {
  for (const char* header :
       {"{u'descr': u'|u1', u'fortran_order': False, u'shape': (1L, 2L), }   \n",
        "{\"shape\":(1,2),\"fortran_order\":False,\"descr\":\"u1\"}",
        "{ 'fortran_order' : True ,\r\n 'descr' : '<u1', 'shape' : ( 1 , 2 , ) }\n"}) {
    const Tensor tensor =
        loadNpy(Device::preferred(), MemoryFile(npyBytes(header, "\7\11")).path());
    CHECK(tensor.sizes() == Shape{1, 2});
    CHECK(tensor.toHost<int>() == std::vector{7, 9});
  }
  const MemoryFile flags(npyBytes("{'descr':'|b1','fortran_order':False,'shape':(1,)}", "\xfe"));
  const Tensor flag = loadNpy(Device::emulator(), flags.path());
  CHECK(*static_cast<const unsigned char*>(flag.data()) == 1);
}

TEST_CASE("arrays that no tensor can hold are refused by name") {
  const auto refusal = [](const char* name) { return messageOf<FileError>([&] { npy(name); }); };
  CHECK_THAT(refusal("complex"), has("complex.npy`: its elements are `<c8` (complex numbers)"));
  CHECK_THAT(refusal("records"), has("its elements are records"));
  CHECK_THAT(refusal("strings"), has("(strings)"));
  CHECK_THAT(refusal("objects"), has("(pickled Python objects)"));
  CHECK_THAT(refusal("bfloat16"), has("if they are BFloat16, give loadNpy that type"));
  CHECK_THAT(refusal("huge_u8"), has("holds 9223372036854775808, which Int64 cannot"));
  CHECK_THAT(refusal("absent"), has("cannot open it: No such file"));
  CHECK_THROWS_AS(npy("bfloat16", Float32), FileError);
  CHECK_THAT(messageOf<LimitError>([] { npy("rank13"); }), has("13 axes; the limit is 12"));
}

TEST_CASE("a damaged .npy file is refused with its cause") {
  const std::string good = bytesOf(sample("cube.npy"));
  const auto withShape = [](const std::string& shape) {
    return npyRefusal(npyBytes("{'descr':'<f4','fortran_order':False,'shape':" + shape + "}", ""));
  };
  CHECK_THAT(npyRefusal(good.substr(0, 40)),
             has("its header ends at byte 128, but it has only 40"));
  CHECK_THAT(npyRefusal(good.substr(0, 200)), has("cut short: its shape, `2 x 3 x 4`, needs 96"));
  CHECK_THAT(npyRefusal(good + "x"), has("too long"));
  CHECK_THAT(npyRefusal("\x93NUMPY\4" + good.substr(7)), has("version is 4.0"));
  CHECK_THAT(npyRefusal(concat("\x93NUMPY\2", '\0', "\xff\xff\xff\xff")),
             has("claims 4294967295 bytes; the limit is 1048576"));
  CHECK_THAT(withShape("(-1,)"), has("at byte 56: a size or offset is negative"));
  CHECK_THAT(withShape("(2.5,)"), has("expected `)`, but found `.5,)}`"));
  CHECK_THAT(withShape("(99999999999999999999,)"), has("does not fit in 63 bits"));
  CHECK_THAT(withShape("(4294967296, 4294967296)"), has("impossibly large"));
  CHECK_THAT(withShape("(1099511627776,)"), has("cut short"));
  CHECK_THAT(withShape("(0,),'shape':(0,)"), has("`shape` is unknown or comes twice"));
  CHECK_THAT(npyRefusal(npyBytes("{'descr':'<f4','shape':()}", "1234")),
             has("lacks `fortran_order`"));
  CHECK_THAT(npyRefusal(npyBytes("{'\x1b[2J':1}", "")), has("`\\x1b[2J`"));
}

TEST_CASE("a file of another kind is recognised") {
  for (const auto refusal : {npyRefusal, safetensorsRefusal}) {
    CHECK_THAT(refusal(""), has("it is empty"));
    CHECK_THAT(refusal(bytesOf(sample("archive.npz"))), has("a zip archive"));
    CHECK_THAT(refusal("version https://git-lfs.github.com/spec/v1\n"), has("git lfs pull"));
    CHECK_THAT(refusal("{\n  \"weight_map\": {}\n}"), has("JSON text"));
  }
  CHECK_THAT(npyRefusal(bytesOf(sample("all.safetensors"))), has("use loadSafetensors"));
  CHECK_THAT(safetensorsRefusal(bytesOf(sample("cube.npy"))), has("use loadNpy"));

  const Folder folder;
  const auto refusal = [](const std::string& path) {
    return messageOf<FileError>([&] { loadNpy(Device::emulator(), path); });
  };
  REQUIRE(mkfifo((folder.path + "/pipe").c_str(), 0600) == 0);
  CHECK_THAT(refusal(folder.path + "/pipe"), has("not a regular file"));
  CHECK_THAT(refusal(folder.path), has("it is a folder"));
  CHECK_THAT(refusal(concat(sample("cube.npy"), '\0', "x")), has("zero byte"));
}

TEST_CASE("saveNpy writes the array that NumPy does") {
  const Folder folder;
  const std::string path = folder.path + "/a \"b\"\n*é $(x).npy";
  const auto checkSaved = [&](const Tensor& tensor, const std::string& name) {
    CAPTURE(name);
    saveNpy(tensor, path);
    CHECK(bytesOf(path) == bytesOf(sample(name + ".npy")));
  };
  for (const char* name : {"b1", "i1", "u1", "i2", "i4", "i8", "f2", "f4", "f8", "scalar", "empty",
                           "vector", "cube"}) {
    checkSaved(npy(name), name);
  }
  checkSaved(npy("fortran"), "cube");
  for (const DataType narrow : {BFloat16, Float8E4M3, Float8E5M2}) {
    checkSaved(npy("f4", narrow), "f4");
  }
  const MemoryFile signalling(
      npyBytes("{'descr':'<f4','fortran_order':False,'shape':()}", "\1\2\x83\xff"));
  saveNpy(loadNpy(Device::preferred(), signalling.path()), path);
  CHECK(bytesOf(path).substr(128) == "\1\2\x83\xff");
  CHECK(folder.fileCount() == 1);
}

TEST_CASE("a strided tensor of several pieces comes back from its file") {
  const Folder folder;
  const std::int64_t width = (1 << 21) + 5;
  const Tensor tensor =
      Tensor::randn(Device::preferred(), Int8, {2 * width}).asStrided({1, 2, width}, {0, -1, 2}, 1);
  saveNpy(tensor, folder.path + "/large.npy");
  const Tensor loaded = loadNpy(Device::preferred(), folder.path + "/large.npy", Float16);
  CHECK(loaded.sizes() == tensor.sizes());
  CHECK((loaded.toHost<std::int8_t>() == tensor.toHost<std::int8_t>()));
}

TEST_CASE("saveNpy keeps links and permissions, and when it fails, the old file") {
  const Folder folder;
  const std::string path = folder.path + "/array.npy", link = folder.path + "/link.npy";
  saveNpy(npy("f4"), path);
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("array.npy", link);
  saveNpy(npy("cube"), link);
  CHECK(fs::is_symlink(link));
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  const Tensor large = Tensor::zeros(Device::preferred(), Float32, {1 << 20});
  rlimit old = {};
  getrlimit(RLIMIT_FSIZE, &old);
  const rlimit small = {1 << 20, old.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string message = messageOf<FileError>([&] { saveNpy(large, path); });
  setrlimit(RLIMIT_FSIZE, &old);
  std::signal(SIGXFSZ, handler);
  CHECK_THAT(message, has("cannot write it: File too large"));
  CHECK(bytesOf(path) == bytesOf(sample("cube.npy")));
  CHECK(folder.fileCount() == 2);
  CHECK_THROWS_AS(saveNpy(large, folder.path + "/absent/array.npy"), FileError);
}

TEST_CASE("a safetensors file gives its tensors, names and metadata") {
  const Device device = Device::preferred();
  const Safetensors file(sample("all.safetensors"));
  const std::map<std::string, Tensor> all = loadSafetensors(device, sample("all.safetensors"));
  CHECK(file.names().size() == types.size() + 4);
  CHECK(all.size() == file.names().size());
  for (const Typed& type : types) {
    checkSix(all.at(type.name), type);
    CHECK(file.spec(type.name) == TensorSpec{type.dtype, {2, 3}, {3, 1}});
  }
  checkSix(file.load(device, "odd \"name\"\n/é😀", Float16), {"converted", Float16});
  CHECK(all.at("cube").toHost<std::int64_t>() == counting(24));
  CHECK(all.at("scalar").toHost<double>() == std::vector{2.5});
  CHECK(all.at("empty").sizes() == Shape{3, 0, 2});
  CHECK(file.metadata() ==
        std::map<std::string, std::string>{{"format", "np"}, {"note", "a \"b\"\\\n\t\1é😀"}});
  CHECK_FALSE(file.contains("__metadata__"));
  CHECK_THAT(messageOf<ArgumentError>([&] { file.load(device, "cub"); }), has("such as `cube`"));
  CHECK(loadSafetensors(device, sample("none.safetensors")).empty());
}

TEST_CASE("a tensor that sinter cannot hold keeps no other from loading") {
  const Safetensors file(sample("mixed.safetensors"));
  checkSix(file.load(Device::preferred(), "good"), {"good", Float32});
  CHECK_THAT(messageOf<FileError>([&] { file.spec("complex"); }), has("are `C64`"));
  CHECK_THROWS_AS(file.spec("rank13"), LimitError);
}

TEST_CASE("safetensors headers load as other JSON writers spell them") {
  const MemoryFile bytes(safetensorsBytes(
      R"( { "\u00e9\ud83d\ude00\/" : {"shape": [1], "extra": [{"a": -1.5e3}, null, true],
            "data_offsets": [1, 2], "dtype": "U8"}, "__metadata__": null,
            "z": {"dtype": "U8", "shape": [], "data_offsets": [0, 1]}} )",
      "\5\6"));
  const Safetensors file(bytes.path());
  CHECK(file.names() == std::vector<std::string>{"z", "é😀/"});
  CHECK(file.load(Device::preferred(), "é😀/").toHost<int>() == std::vector{6});
  fs::resize_file(bytes.path(), 20);
  CHECK_THAT(messageOf<FileError>([&] { file.load(Device::preferred(), "z"); }),
             has("has become shorter"));
}

TEST_CASE("a damaged safetensors file is refused with its cause") {
  const auto entry = [](const char* name, const char* shape, const char* offsets) {
    return concat('"', name, R"(":{"dtype":"I16","shape":[)", shape, R"(],"data_offsets":[)",
                  offsets, "]}");
  };
  const auto refusal = [](const std::string& members, int bytes = 4) {
    return safetensorsRefusal(safetensorsBytes("{" + members + "}", std::string(bytes, 'x')));
  };
  const std::string a = entry("a", "2", "0,4");
  CHECK_THAT(refusal(a, 3), has("cut short: its tensors need 4 bytes, but 3 follow"));
  CHECK_THAT(refusal(a, 5), has("too long"));
  CHECK_THAT(refusal(a + "," + a), has("`a` comes twice"));
  CHECK_THAT(refusal(a + "," + entry("b", "1", "2,4")), has("`b` overlaps"));
  CHECK_THAT(refusal(entry("a", "1", "2,4")), has("`a` leaves a gap"));
  CHECK_THAT(refusal(entry("a", "3", "0,4")), has("4 bytes, which is wrong for I16"));
  CHECK_THAT(refusal(entry("a", "4611686018427387905,2", "0,4")), has("which is wrong"));
  CHECK_THAT(refusal(entry("a", "2", "4,0")), has("ends before it begins"));
  CHECK_THAT(refusal(entry("a", "-2", "0,4")), has("negative"));
  for (const char* name : {"\xff", "\xc3", "\x80", "\xc0\xaf", "\xed\xa0\x80"}) {
    CHECK_THAT(refusal(entry(name, "2", "0,4")), has("not UTF-8"));
  }
  CHECK_THAT(refusal(entry("\\ud83d", "2", "0,4")), has("half of a surrogate pair"));
  CHECK_THAT(refusal(R"("a":{"dtype":"I16","shape":[2]})"), has("`a` lacks `data_offsets`"));
  CHECK_THAT(refusal(R"("__metadata__":{"step":1})"), has("expected a string"));
  CHECK_THAT(refusal(R"("a":{"x":)" + std::string(100000, '[')), has("nested more than 64"));
  CHECK_THAT(safetensorsRefusal(std::string(9, '\xff')), has("the limit is 100000000"));
  CHECK_THAT(safetensorsRefusal(bytesOf(sample("all.safetensors")).substr(0, 100)),
             has("it is cut short"));
}

TEST_CASE("no cut or mutation of a sample gets more from the readers than the file holds") {
  std::mt19937 random(1);
  const std::string letters = "0123456789{}[](),:'\"\\u-<>| \xff\x80";
  int loaded = 0, refused = 0;
  for (const char* name : {"fortran.npy", "version2.npy", "big_u4.npy", "all.safetensors"}) {
    const std::string good = bytesOf(sample(name));
    REQUIRE(readBytes(good) > 0);
    for (std::size_t size = 0; size < good.size(); ++size) {
      REQUIRE(readBytes(good.substr(0, size)) == -1);
    }
    for (int round = 0; round < 2000; ++round) {
      std::string bytes = good;
      for (unsigned edits = 1 + random() % 3; edits > 0; --edits) {
        const std::size_t place = random() % bytes.size(), length = random() % 8 == 0 ? 0 : 1;
        const char letter =
            random() % 2 == 0 ? letters[random() % letters.size()] : static_cast<char>(random());
        bytes.replace(place, length, random() % 8 == 0 ? 0 : 1, letter);
      }
      CAPTURE(name, round);
      const std::int64_t elements = readBytes(bytes);
      REQUIRE(elements <= std::ssize(bytes));
      ++(elements < 0 ? refused : loaded);
    }
  }
  CHECK(loaded > 500);
  CHECK(refused > 500);
}

}  // namespace sinter::test::files
