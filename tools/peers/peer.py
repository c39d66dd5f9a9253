"""One run of another optimizer: peer.py NAME IN OUT [external]. Each imports only itself, since that time counts."""
# ruff: noqa: PLC0415

import sys
from pathlib import Path


def optimize(name: str, source: str, target: str, data_file: str | None) -> None:
    match name:
        case "onnxsim":
            from onnxsim import simplify

            # These two would leave operators of ONNX Runtime's own domain.
            simplify(source, output_path=target, skipped_optimizers=["fuse_attention", "fuse_gqa"])
        case "onnxslim":
            from onnxslim import slim

            slim(source, target)
        case "onnxscript":
            from onnxscript import ir, optimizer

            ir.save(optimizer.optimize(ir.load(source)), target, external_data=data_file)
        case "onnxruntime":
            from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions

            settings = SessionOptions()
            settings.optimized_model_filepath = target
            settings.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_BASIC
            if data_file:
                settings.add_session_config_entry("session.optimized_model_external_initializers_file_name", data_file)
            InferenceSession(source, settings)
        case "onnxruntime-int8":
            from onnxruntime.quantization import quantize_dynamic

            quantize_dynamic(
                source, target, ["MatMul", "Gather"], per_channel=True, extra_options={"EnableSubgraph": True}
            )
        case "onnxruntime-int4":
            from onnx import load, version_converter
            from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

            # Its tables need opset 21, to which it does not raise the other nodes.
            raised = version_converter.convert_version(load(source), 21)
            quantizer = MatMulNBitsQuantizer(
                raised, block_size=32, is_symmetric=True, accuracy_level=4, op_types_to_quantize=("MatMul", "Gather")
            )
            quantizer.process()
            quantizer.model.save_model_to_file(target)
        case _:
            sys.exit(f"there is no peer {name}")


if __name__ == "__main__":
    peer, model, result, *external = sys.argv[1:]
    optimize(peer, model, result, f"{Path(result).name}.data" if external else None)
