import os

from celery import Celery, chord
from celery.contrib.testing.worker import start_worker

app = Celery("tasks", broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])


@app.task
def add(a, b):
    return a + b


@app.task
def total(numbers):
    return sum(numbers)


with start_worker(app, perform_ping_check=False, shutdown_timeout=120):
    assert add.delay(2, 3).get(timeout=120) == 5
    assert chord(add.s(n, n) for n in range(4))(total.s()).get(timeout=120) == 12
print("done")
