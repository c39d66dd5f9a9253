from onnx import GraphProto, ModelProto, SparseTensorProto, TensorProto, helper

from models import external_tensor
from whittle_onnx._locations import external_locations


def tensor(location):
    return external_tensor(location, location)


def test_tensors_are_found_wherever_they_can_be(tmp_path):
    inline = tensor("stale")
    inline.data_location = TensorProto.DEFAULT
    branch = GraphProto(initializer=[tensor("subgraph")], node=[helper.make_node("Constant", [], [], v=tensor("deep"))])
    model = ModelProto(graph=GraphProto(initializer=[tensor("plain"), tensor("plain"), inline]))
    model.graph.node.append(helper.make_node("Op", [], [], alpha=0.5, body=branch, list=[tensor("list")]))
    model.graph.sparse_initializer.append(SparseTensorProto(values=tensor("values"), indices=tensor("indices")))
    model.functions.add().attribute_proto.append(helper.make_attribute("default", tensor("function")))
    model.training_info.add().algorithm.initializer.append(tensor("training"))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    expected = ["deep", "function", "indices", "list", "plain", "subgraph", "training", "values"]
    assert sorted(external_locations(tmp_path / "model.onnx")) == expected


def test_a_file_cut_anywhere_gives_no_error(tmp_path):
    whole = ModelProto(graph=GraphProto(initializer=[tensor("weights.bin")])).SerializeToString()
    for length in range(len(whole)):
        (tmp_path / "model.onnx").write_bytes(whole[:length])
        assert external_locations(tmp_path / "model.onnx") in ([], ["weights.bin"])
