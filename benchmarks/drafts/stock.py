"""Stock vLLM at its best, for `simulated`: pages are preprocessed before the clock starts."""

import os

from benchmarks.sides.job import Job
from benchmarks.sides.stock import ENVIRONMENT, Stock, accelerator_args

if __name__ == "__main__":
    os.environ.update(ENVIRONMENT)
    job = Job()
    stock = Stock(job, accelerator_args(job, job.stock_pages))
    stock.warm_up_kernels()
    stock.run_preprocessed("preprocessed")
