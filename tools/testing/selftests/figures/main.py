# SPDX-License-Identifier: GPL-2.0
"""Run measurements in the lab (default: failover, peers and isolation). See `make measure`."""

import argparse

from rdlab import Config, Lab

from . import contact, failover, isolation, lanes, peers, throughput

FAILOVER_FIGURES = {"stall": failover.measure_stalls, "resume": failover.measure_resumes,
                    "rails": failover.measure_scaling,
                    "memory": peers.measure_memory, "latency": peers.measure_latency}
FIGURES = (FAILOVER_FIGURES | isolation.FIGURES | throughput.FIGURES
           | {"contact": contact.measure_contact, "lanes": lanes.measure_lanes})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Config.add_options(parser)
    parser.set_defaults(name="measure")
    parser.add_argument("names", nargs="*", metavar="|".join(FIGURES))
    options = parser.parse_args()
    if unknown := set(options.names) - set(FIGURES):
        parser.error(f"unknown figure '{unknown.pop()}': expected one of {', '.join(FIGURES)}")

    names = options.names or [*FAILOVER_FIGURES, *isolation.FIGURES]
    if FAILOVER_FIGURES.keys() & names:
        options.spare_rails, options.netem = 1, True
    if "lanes" in names:
        options.cpus = 2
    if "contact" in names and options.driver != "infiniband":
        parser.error(f"figure 'contact' needs --driver infiniband, not {options.driver}")

    with Lab(Config.from_options(options)) as lab:
        for name in names:
            for line in FIGURES[name](lab):
                print(line, flush=True)
            lab.reload_module()
