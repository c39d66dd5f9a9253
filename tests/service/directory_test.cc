#include <gmock/gmock.h>
#include <unistd.h>

#include "client/client.h"
#include "client/files/input_files.h"
#include "client/files/publication.h"
#include "tests/service/workbench.h"

namespace whittle::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

class Directory : public Workbench {
 protected:
  // The location is relative to the model.
  void SaveWithData(const std::string& name, const std::string& location) const {
    onnx::ModelProto model = LayerModel();
    Files files;
    MoveToFile(*model.mutable_graph()->mutable_initializer(0), location, files);
    WriteFile((folder_ / name).parent_path() / location, files[location]);
    Save(name, model);
  }

  void ExpectSameAnswers(const std::string& name) const {
    Save("reference.onnx", LayerModel());
    EXPECT_EQ(Run({"verify", "reference.onnx", name}).err, "") << name;
  }

  int NodesOf(const std::string& name) const { return ParseBinary(Read(name)).graph().node_size(); }
};

TEST_F(Directory, ComesOutCompleteWithTheBrokenModelNamed) {
  const Server server({"--workers", "2"});
  SaveWithData("in/onnx/model.onnx", "model.onnx_data");
  Save("in/net/1/model.onnx/model.onnx", LayerModel());
  WriteFile(folder_ / "in/broken.onnx", LayerModel().SerializeAsString().substr(0, 5000));
  WriteFile(folder_ / "blobs/1f", "{}");
  fs::create_symlink("../blobs/1f", folder_ / "in/config.json");
  fs::create_directory_symlink("..", folder_ / "in/net/loop");
  fs::create_directory(folder_ / "in/empty");
  WriteFile(folder_ / "in/.run", "#!/bin/sh");
  fs::permissions(folder_ / "in/.run", fs::perms::owner_all);

  for (const std::string& address : {std::string(), server.address()}) {
    const Finished run = Run({"optimize", "in", "-o", "out/", "--verify", "--report", "r.json", "--server", address});
    EXPECT_EQ(run.status, 3);
    EXPECT_THAT(run.out, AllOf(ContainsRegex("broken.onnx +failed"), ContainsRegex("onnx/model.onnx +verified +4 +1")));
    EXPECT_THAT(run.err, ContainsRegex("broken.onnx: .* is truncated"));
    EXPECT_THAT(List("out"),
                ElementsAre(".run", "broken.onnx", "config.json", "empty", "net", "net/1", "net/1/model.onnx",
                            "net/1/model.onnx/model.onnx", "onnx", "onnx/model.onnx", "onnx/model.onnx_data"));
    EXPECT_TRUE(Read("out/broken.onnx") == Read("in/broken.onnx"));
    EXPECT_FALSE(fs::is_symlink(folder_ / "out/config.json"));
    EXPECT_EQ(fs::status(folder_ / "out/.run").permissions(), fs::perms::owner_all);
    EXPECT_EQ(Query("[.copiedFiles, .models[].summary.failure.reason]"), R"([3,"MODEL_INVALID",null,null])");
    ExpectSameAnswers("out/onnx/model.onnx");
    fs::remove_all(folder_ / "out");
  }
}

TEST_F(Directory, ModelsThatShareADataFileEachGetTheirOwn) {
  SaveWithData("in/a.onnx", "a.onnx.data");
  SaveWithData("in/b.onnx", "a.onnx.data");
  // This one fails, and so needs the shared file as it was.
  onnx::ModelProto other = ParseBinary(Read("in/b.onnx"));
  other.mutable_graph()->mutable_output(0)->set_name("z");
  other.mutable_graph()->mutable_node(3)->set_output(0, "z");
  Save("in/c.onnx", other);
  const Finished run = Run({"optimize", "in", "out", "--keep", "y"});
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.out, AllOf(HasSubstr("Wrote 2 new models to out"), HasSubstr("Copied, not optimized: c.onnx\n")));
  EXPECT_THAT(List("out"), ElementsAre("a.onnx", "a.onnx.data", "a.onnx.data2", "b.onnx", "b.onnx.data", "c.onnx"));
  for (const char* name : {"out/a.onnx", "out/b.onnx"}) ExpectSameAnswers(name);
  EXPECT_EQ(Run({"verify", "in/c.onnx", "out/c.onnx"}).err, "");
}

TEST_F(Directory, AnOutputInsideTheInputAndAFolderWithoutModelsAreRefused) {
  Save("in/a.onnx", LayerModel());
  for (const char* output : {"in", "./in/", "in/out"})
    EXPECT_THAT(Run({"optimize", "in", output}).err, HasSubstr("--in-place"));
  EXPECT_EQ(Run({"optimize", "in", "out", "--dry-run"}).status, 0);
  EXPECT_EQ(Run({"optimize", "in", "out", "--skip", "nothing"}).status, 2);
  EXPECT_THAT(List(), ElementsAre("in", "in/a.onnx"));
  fs::create_directory(folder_ / "none");
  EXPECT_THAT(Run({"optimize", "none", "out"}).err, HasSubstr("no .onnx file"));
}

TEST_F(Directory, TheReportMayLieInAnOutputFolderThatIsStillToBeMade) {
  Save("in/a.onnx", LayerModel());
  EXPECT_THAT(Run({"optimize", "in", "out", "--report", "uot/r.json"}).err, HasSubstr("its folder does not exist"));
  EXPECT_THAT(Run({"optimize", "in/a.onnx", "out", "--report", "out/r.json"}).err,
              HasSubstr("its folder does not exist"));
  EXPECT_THAT(List(), ElementsAre("in", "in/a.onnx"));
  EXPECT_EQ(Run({"optimize", "in", "out/", "--report", "./out/r.json"}).status, 0);
  EXPECT_THAT(List("out"), ElementsAre("a.onnx", "r.json"));
  EXPECT_EQ(Run({"optimize", "in", "failed", "--skip", "nothing", "--report", "failed/r.json"}).status, 2);
  EXPECT_THAT(Read("failed/r.json"), HasSubstr("OPTION_INVALID"));
}

TEST_F(Directory, ASizeThatBecomesInferableIsAnInterfaceChangeAndWarnsOfTriton) {
  Save("in/net/1/model.onnx",
       "g (float[2,6] x) => (float[rows,cols] y, float[a,b] z) { n = Neg(x) s = Shape(n) y = Reshape(n, s) z = Abs(x) "
       "}");
  EXPECT_EQ(Run({"optimize", "in", "plain"}).err, "");
  WriteFile(folder_ / "in/net/config.pbtxt", R"(name: "net" output { name: "y" dims: [-1, -1] })");
  const Finished run = Run({"optimize", "in", "out", "--report", "r.json"});
  EXPECT_THAT(run.out,
              HasSubstr("output 'y' is still declared float[rows,cols], but a runtime can now infer float[2,6]"));
  EXPECT_THAT(run.err, AllOf(HasSubstr("net/1/model.onnx: Triton"), HasSubstr("config.pbtxt")));
  EXPECT_EQ(Query(".models[0].summary | [.interfaceChanges[].kind, .warnings[].code]"),
            R"(["KIND_INFERABLE","TRITON_CONFIG"])");
}

TEST_F(Directory, InPlaceReplacesAModelAndItsData) {
  const Server server;
  for (const std::string& address : {std::string(), server.address()}) {
    SaveWithData("in/a.onnx", "weights.bin");
    fs::permissions(folder_ / "in/a.onnx", fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_EQ(Run({"optimize", "in/a.onnx", "--in-place", "--verify", "--server", address}).err, "");
    EXPECT_THAT(List("in"), ElementsAre("a.onnx", "weights.bin"));
    EXPECT_EQ(NodesOf("in/a.onnx"), 1);
    EXPECT_EQ(fs::status(folder_ / "in/a.onnx").permissions(), fs::perms::owner_read | fs::perms::owner_write);
    ExpectSameAnswers("in/a.onnx");
  }
}

TEST_F(Directory, InPlaceLeavesWhatANeighbourNeedsAndWhatALinkLeadsTo) {
  SaveWithData("in/a.onnx", "shared");
  SaveWithData("in/b.onnx", "shared");
  EXPECT_THAT(Run({"optimize", "in/a.onnx", "--in-place"}).err, HasSubstr("another model may need it, 'b.onnx'"));
  ExpectSameAnswers("in/a.onnx");
  ExpectSameAnswers("in/b.onnx");

  Save("blob", LayerModel());
  fs::create_symlink("../blob", folder_ / "in/c.onnx");
  EXPECT_EQ(Run({"optimize", "in", "--in-place"}).err, "");
  EXPECT_EQ(NodesOf("blob"), 4);
  for (const char* name : {"in/a.onnx", "in/b.onnx", "in/c.onnx"}) {
    EXPECT_EQ(NodesOf(name), 1);
    ExpectSameAnswers(name);
  }
}

TEST_F(Directory, AModelThatIsSavedAgainDuringTheRunIsNeitherMixedNorLost) {
  const std::vector<std::function<void()>> saves = {[&] { WriteFile(folder_ / "a.onnx", Read("a.onnx") + "more"); },
                                                    [&] { WriteFile(folder_ / "w.bin", Read("w.bin") + "more"); },
                                                    [&] {
                                                      WriteFile(folder_ / "new.bin", Read("w.bin"));
                                                      fs::rename(folder_ / "new.bin", folder_ / "w.bin");
                                                    }};
  for (const std::function<void()>& save : saves) {
    SaveWithData("a.onnx", "w.bin");
    client::Request request{.input = folder_ / "a.onnx", .output = folder_ / "a.onnx"};
    request.is_in_place = true;
    request.on_event = [&, has_saved = false](const v1::Event& /*event*/) mutable {
      if (!std::exchange(has_saved, true)) save();
    };
    const Result<v1::Summary> result = client::OptimizeLocally(request);
    EXPECT_THAT(result ? "" : result.error().message, HasSubstr("was replaced while"));
    EXPECT_THAT(List(), ElementsAre("a.onnx", "w.bin"));
  }
}

TEST_F(Directory, InPlaceSparesAnUnreadableNeighbourAndLinkedFolders) {
  SaveWithData("in/a.onnx", "shared");
  WriteFile(folder_ / "in/b.onnx", Read("in/a.onnx") + "\xff");
  Save("elsewhere/c.onnx", LayerModel());
  fs::create_directory_symlink("../elsewhere", folder_ / "in/link");
  const std::string shared = Read("in/shared");
  EXPECT_EQ(Run({"optimize", "in", "--in-place"}).status, 3);
  EXPECT_TRUE(Read("in/shared") == shared);
  EXPECT_EQ(NodesOf("elsewhere/c.onnx"), 4);
  ExpectSameAnswers("in/a.onnx");
}

TEST_F(Directory, AModelThatCannotTakeItsPlaceLeavesTheOldData) {
  SaveWithData("m.onnx", "w");
  const std::string old = Read("w");
  client::Publisher publisher;
  {
    const client::InputFiles original = client::InputFiles::Open(folder_ / "m.onnx").value();
    const auto publication =
        client::Publication::Begin(publisher,
                                   {.destination = folder_ / "m.onnx", .sources = &original, .is_in_place = true})
            .value();
    ASSERT_TRUE(publication->CreateData("w").value()->Append("new"));
    fs::copy_file(folder_ / "m.onnx", folder_ / "newer");
    fs::rename(folder_ / "newer", folder_ / "m.onnx");
    EXPECT_THAT(publication->Commit().error().message, HasSubstr("was replaced"));
  }
  EXPECT_TRUE(Read("w") == old);
  EXPECT_THAT(List(), ElementsAre("m.onnx", "w"));
}

TEST_F(Directory, AModelIsNotReadWithTheDataOfItsSuccessor) {
  SaveWithData("m.onnx", "w");
  client::InputFiles slow = client::InputFiles::Open(folder_ / "m.onnx").value();
  ASSERT_EQ(Run({"optimize", "m.onnx", "--in-place"}).status, 0);
  EXPECT_THAT(slow.Import().error().message, HasSubstr("was replaced while it was being read"));
}

TEST_F(Directory, AFileThatIsMoreThanDataIsCopiedAndKept) {
  SaveWithData("in/a.onnx", "model.safetensors");
  const std::string whole = Read("in/model.safetensors") + "another tensor";
  WriteFile(folder_ / "in/model.safetensors", whole);
  for (const Words& words : {Words{"in", "out"}, {"in", "out"}, {"in", "--in-place"}}) {
    const Finished run = Run({"optimize", words[0], words[1]});
    EXPECT_EQ(run.status, 0);
    EXPECT_THAT(run.err, HasSubstr("the weights are in 'a.onnx.data', and not in 'model.safetensors'"));
  }
  for (const std::string folder : {"in", "out"}) {
    EXPECT_THAT(List(folder), ElementsAre("a.onnx", "a.onnx.data", "model.safetensors"));
    EXPECT_TRUE(Read(folder + "/model.safetensors") == whole);
    ExpectSameAnswers(folder + "/a.onnx");
  }
}

TEST_F(Directory, NoFileOfTheInputIsOverwrittenByAnotherPath) {
  Save("store/a.onnx", LayerModel(8));
  Save("in/a.onnx", LayerModel());
  fs::create_symlink("../store/a.onnx", folder_ / "in/old.onnx");
  WriteFile(folder_ / "in/config.json", "{}");
  const std::string stored = Read("store/a.onnx");
  EXPECT_THAT(Run({"optimize", "in", "store"}).err, HasSubstr("a.onnx': it is a file of the input"));
  EXPECT_EQ(Run({"optimize", "in", "out", "--report", "in/config.json"}).status, 2);
  for (const char* report : {"in/r.json", "in/r.json", "in/r.html", "in/r.html"}) {
    EXPECT_EQ(Run({"optimize", "in", "--dry-run", "--report", report}).status, 0) << report;
  }
  EXPECT_TRUE(Read("store/a.onnx") == stored);
  EXPECT_EQ(Read("in/config.json"), "{}");
}

TEST_F(Directory, ABrokenModelsCopyLeavesItsEarlierResult) {
  SaveWithData("in/a.onnx", "w");
  ASSERT_EQ(Run({"optimize", "in", "out"}).status, 0);
  WriteFile(folder_ / "in/a.onnx", Read("in/a.onnx").substr(0, 900));
  Run({"optimize", "in", "out"});
  ExpectSameAnswers("out/a.onnx");
}

TEST_F(Directory, WhatWasClosedStaysClosedAndInPlaceKeepsTheOwner) {
  SaveWithData("in/a.onnx", "w");
  fs::permissions(folder_ / "in", fs::perms::owner_all);
  fs::permissions(folder_ / "in/w", fs::perms::owner_read);
  const uid_t owner = geteuid() == 0 ? 1234 : geteuid();
  for (const char* name : {"in/a.onnx", "in/w"}) ASSERT_EQ(chown((folder_ / name).c_str(), owner, -1), 0);
  ASSERT_EQ(Run({"optimize", "in", "out"}).status, 0);
  ASSERT_EQ(Run({"optimize", "in", "--in-place"}).status, 0);
  const auto stat = [&](const char* format, const char* name) {
    return RunProgram({"stat", "--printf", format, folder_ / name}).out;
  };
  EXPECT_EQ(stat("%a", "out"), "700");
  for (const char* name : {"out/a.onnx", "out/w"}) EXPECT_EQ(stat("%a", name), "600");
  for (const char* name : {"in/a.onnx", "in/w"}) EXPECT_EQ(stat("%a %u", name), "400 " + std::to_string(owner));
}

TEST_F(Directory, InPlaceChangesNothingIfTheJobFails) {
  SaveWithData("a.onnx", "w");
  const std::string before = Read("a.onnx") + Read("w");
  EXPECT_EQ(RunProgram({"prlimit", "--fsize=10000", ProgramPath("whittle"), "optimize", folder_ / "a.onnx",
                        "--in-place", "--skip=fold"})
                .status,
            1);
  EXPECT_EQ(Run({"optimize", "a.onnx", "b.onnx", "--in-place"}).status, 2);
  EXPECT_TRUE(Read("a.onnx") + Read("w") == before);
  EXPECT_THAT(List(), ElementsAre("a.onnx", "w"));
}

TEST_F(Directory, ASampleThatIsNotThereIsRefusedBeforeAnythingIsWritten) {
  Save("given/good.onnx", LayerModel());
  for (const std::string sample : {"absent.npz", ""}) {
    EXPECT_EQ(Run({"optimize", "given", "served", "--sample", sample}).status, 2) << sample;
    EXPECT_FALSE(fs::exists(folder_ / "served"));
  }
}

TEST_F(Directory, ATimeoutNamesEachModelThatWasNotDoneAndLeavesItAsItWas) {
  // Each fold starts ONNX Runtime, so these are never all done in time.
  const onnx::ModelProto model = ParseModel("g () => (float[2] y) <float[2] c = {1,2}> { y = Softmax(c) }");
  for (int i = 100; i < 300; ++i) Save("given/" + std::to_string(i) + ".onnx", model);
  const Finished run = Run({"optimize", "given", "--in-place", "--jobs=1", "--timeout=300ms"});
  EXPECT_EQ(run.status, 6);
  EXPECT_THAT(run.err, HasSubstr("the job ran past 300ms"));
  EXPECT_EQ(NodesOf("given/299.onnx"), 1);
  EXPECT_EQ(ListFiles(folder_ / "given").size(), 200);
}

TEST_F(Directory, AWrongFlagRollsNoResultBackAndDecidesTheStatus) {
  Save("again/good.onnx", LayerModel());
  WriteFile(folder_ / "again/broken.onnx", "no model");
  ASSERT_EQ(Run({"optimize", "again", "served"}).status, 3);
  const std::string optimized = Read("served/good.onnx");
  EXPECT_EQ(Run({"optimize", "again", "served", "--dim", "misspelt=1"}).status, 2);
  EXPECT_TRUE(Read("served/good.onnx") == optimized);
}

}  // namespace
}  // namespace whittle::test
