from answers import default_session, mended_reference, ort_session
from random_graphs import check_random_graphs


def test_random_graphs_keep_their_answers_in_onnx_runtime_and_the_reference_evaluator():
    check_random_graphs({ort_session: 0.9, default_session: 0.9, mended_reference: 0.85}, count=1000)
