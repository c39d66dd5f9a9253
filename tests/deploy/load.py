"""Runs inside the node: calls the Service until standard input ends, and prints how the calls went."""

import json
import logging
import sys
import threading

import models
from whittle_onnx import Client, WhittleError

address, authority, token = sys.argv[1:]
client = Client(address, tls_ca=authority, token=token)
model = models.layer().SerializeToString()
expected = client.optimize(model).model
outcome = {"right": 0, "lost": [], "retries": 0}
lock, is_over = threading.Lock(), threading.Event()


class CountRetries(logging.Handler):
    def emit(self, record):
        outcome["retries"] += 1


def call_again_and_again():
    while not is_over.wait(0.05):
        try:
            failure = None if client.optimize(model, verify=True).model == expected else "wrong bytes"
        except WhittleError as error:
            failure = str(error)
        with lock:
            outcome["lost"] += [failure] if failure else []
            outcome["right"] += not failure


logging.getLogger("whittle_onnx").addHandler(CountRetries())
callers = [threading.Thread(target=call_again_and_again) for _ in range(4)]
for caller in callers:
    caller.start()
print("calling", flush=True)
sys.stdin.read()
is_over.set()
for caller in callers:
    caller.join()
print(json.dumps(outcome))
