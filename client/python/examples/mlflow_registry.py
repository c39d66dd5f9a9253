"""Optimizes a model version of an MLflow registry through a Whittle server, and registers the result as a new version.

    python mlflow_registry.py classifier 3 --server localhost:50051 [--variants fp16,q8]

With variants, each becomes a version of its own.
MLFLOW_TRACKING_URI names the registry, and WHITTLE_TOKEN holds the token if the server needs one.
"""

import argparse
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import Model

import whittle_onnx

SOURCE_TAG = "whittle.source_version"
# A version that is copied to another model keeps its tags, and says nothing of that model's versions.
NAME_TAG = "whittle.source_name"
VARIANT_TAG = "whittle.variant"
EXPERIMENT = "whittle"


def find_optimized(registry: mlflow.MlflowClient, source: ModelVersion, variant: str) -> ModelVersion | None:
    """The result of an earlier run. A result is its own, so that a webhook on new versions does not go in circles."""
    if SOURCE_TAG in source.tags:
        return source
    query, token = f"tags.`{SOURCE_TAG}` = '{source.version}'", None
    while True:
        # The name is compared here, since a search string has no way to quote every name.
        page = registry.search_model_versions(query, page_token=token)
        own = (version for version in page if version.name == version.tags.get(NAME_TAG) == source.name)
        found = next((version for version in own if version.tags.get(VARIANT_TAG, "") == variant), None)
        token = page.token
        if found or not token:
            return found


def model_file_of(original: Path) -> Path:
    description = Model.load(original)
    if "onnx" not in description.flavors:
        sys.exit(f"this version holds no ONNX model, only {', '.join(description.flavors)}; log it with mlflow.onnx")
    model: Path = (original / description.flavors["onnx"]["data"]).resolve()
    if not model.is_relative_to(original):
        sys.exit("this version's MLmodel names a file outside its folder; log the model again")
    return model


def optimize(
    client: whittle_onnx.Client, model: Path, results: Path, variants: list[str]
) -> list[whittle_onnx.Summary]:
    """One summary for each result, whose files are then in `results`. An empty name stands for the plain one."""
    results.mkdir()
    if variants == [""]:
        return [client.optimize(model, results / model.name, verify=True).summary]
    return list(client.optimize(model, results, verify=True, variants=variants).summary.variants)


def assemble(original: Path, model: Path, results: Path, summary: whittle_onnx.Summary, optimized: Path) -> None:
    """Copies a model's folder, with one result in place of the original's files."""
    replaced = {(model.parent / file.name).resolve() for file in [*summary.input.files, *summary.output.files]}
    shutil.copytree(
        original, optimized, ignore=lambda folder, names: [name for name in names if Path(folder, name) in replaced]
    )
    output = optimized / model.relative_to(original)
    main_file, *data_files = summary.output.files
    shutil.move(results / main_file.name, output)
    for file in data_files:
        shutil.move(results / file.name, output.parent / file.name)
    # These describe the original, by which MLflow would take the copy for it.
    description = Model.load(original)
    description.model_uuid = uuid.uuid4().hex
    description.model_id = description.run_id = description.artifact_path = None
    description.model_size_bytes = sum(file.size_bytes for file in summary.output.files)
    description.save(optimized / "MLmodel")


def tags_of(summary: whittle_onnx.Summary) -> dict[str, str]:
    tags = {"whittle.version": summary.version, "whittle.sha256": summary.output.files[0].sha256}
    for side, model in (("before", summary.input), ("after", summary.output)):
        tags[f"whittle.nodes_{side}"] = str(model.size.nodes)
        tags[f"whittle.bytes_{side}"] = str(sum(file.size_bytes for file in model.files))
    if summary.variant:
        tags[VARIANT_TAG] = summary.variant
    if summary.accuracy.outputs:
        tags["whittle.error"] = f"{summary.accuracy.outputs[0].error:.3g}"
    return tags


def register(
    registry: mlflow.MlflowClient, source: ModelVersion, optimized: Path, summary: whittle_onnx.Summary
) -> ModelVersion:
    mlflow.set_experiment(EXPERIMENT)
    with mlflow.start_run(run_name=f"{source.name} version {source.version} {summary.variant}".strip()) as run:
        mlflow.log_artifacts(str(optimized), "model")
    # The version and its tags are made in one call, so a run that dies leaves no version that the next would miss.
    return registry.create_model_version(
        source.name,
        f"{run.info.artifact_uri}/model",
        run_id=run.info.run_id,
        tags=tags_of(summary) | {NAME_TAG: source.name, SOURCE_TAG: str(source.version)},
        description=f"Version {source.version}, optimized by Whittle.",
    )


def register_results(
    client: whittle_onnx.Client, registry: mlflow.MlflowClient, source: ModelVersion, variants: list[str]
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        uri = registry.get_model_version_download_uri(source.name, source.version)
        original = Path(mlflow.artifacts.download_artifacts(uri, dst_path=f"{scratch}/original")).resolve()
        model, results = model_file_of(original), Path(scratch, "results")
        summaries = optimize(client, model, results, variants)
        for summary in (each for each in summaries if not each.HasField("failure")):
            optimized = Path(scratch, f"optimized-{summary.variant}")
            assemble(original, model, results, summary, optimized)
            version = register(registry, source, optimized, summary).version
            name = f" ({summary.variant})" if summary.variant else ""
            before, after = summary.input.size.nodes, summary.output.size.nodes
            print(f"Registered version {version}{name}: {before} nodes became {after}")
    if failed := [each.variant for each in summaries if each.HasField("failure")]:
        sys.exit(f"not registered: {', '.join(failed)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", help="the registered model")
    parser.add_argument("version", type=int, help="its version")
    parser.add_argument("--server", required=True, metavar="HOST:PORT")
    parser.add_argument("--tls-ca", metavar="FILE", help="use TLS, and trust this authority")
    parser.add_argument("--variants", default="", metavar="NAMES", help="some of fp32,fp16,q8,q4,q4f16")
    arguments = parser.parse_args()

    client = whittle_onnx.Client(arguments.server, tls_ca=arguments.tls_ca)
    registry = mlflow.MlflowClient()
    source = registry.get_model_version(arguments.name, str(arguments.version))
    missing = []
    for variant in arguments.variants.split(","):
        if earlier := find_optimized(registry, source, variant):
            print(f"Version {source.version} is already optimized, as version {earlier.version}")
        else:
            missing.append(variant)
    if missing:
        register_results(client, registry, source, missing)


if __name__ == "__main__":
    try:
        main()
    except (whittle_onnx.WhittleError, MlflowException) as error:
        sys.exit(str(error))
