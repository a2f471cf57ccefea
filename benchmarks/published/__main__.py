"""Starcast's lists by the protocols of the papers, beside simple baselines and tuned peers.

Every list is drawn from the whole catalogue. Seconds are processor seconds of training: for a peer,
of its chosen fit alone, with no search. Peers' results are kept in --cache, and shown from there
even without --peers. A larger --minutes goes on from where a peer stopped.
"""

import argparse
from pathlib import Path

from benchmarks.published import baselines
from benchmarks.published.peers import SETS_OF, Peers
from benchmarks.published.protocols import PROTOCOLS, read

SYSTEMS = "baseline", *SETS_OF, "plain", "attributes"
ROW = "{:<18} {:<27} {:<10} {:>7} {:>8}  {}"


def rows_of(name, given):
    """The system, its figure, its seconds and a note, each as soon as it is known."""
    protocol, data, systems = PROTOCOLS[name], given.data, given.systems
    split, attributes, baseline = protocol.test(data), protocol.attributes(data), None
    if "baseline" in systems and protocol.repeats:
        baseline, note = baselines.personal_frequency(protocol, split)
        yield "Personal frequency", baseline, None, note
    if "baseline" in systems and split.among:
        baseline, note = baselines.tf_idf_cosine(protocol, split, read(attributes["movies"]))
        yield "TF-IDF cosine", baseline, None, note

    peers = Peers(given.peers, given.cache, given.minutes)
    for peer, names in SETS_OF.items():
        if peer in systems and name in names and (own := peers.result(data, name, peer)):
            note = own["settings"] + ("" if own["converged"] else "; cut short, not converged")
            yield own["label"], own["figure"], own["seconds"], note

    cases = {}
    if "plain" in systems and not split.among:
        cases["Starcast"] = {}
    if "attributes" in systems and attributes:
        cases["Starcast with attributes"] = attributes
    for label, described in cases.items():
        from benchmarks.published import ours  # The peers can run where Starcast cannot.

        figure, seconds, cost = ours.run(protocol, split, described, given.visit)
        ratio = f"; {figure / baseline:.2f} times the baseline" if baseline else ""
        yield label, figure, seconds, f"train took {cost}{ratio}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the sets, and ml-1m")
    parser.add_argument("--sets", nargs="+", default=list(PROTOCOLS), choices=PROTOCOLS)
    parser.add_argument(
        "--systems",
        nargs="+",
        default=SYSTEMS,
        choices=SYSTEMS,
        help="plain and attributes are Starcast without and with them",
    )
    parser.add_argument("--visit", choices=("same", "new"), help="by default, Starcast decides")
    parser.add_argument("--peers", type=Path, help="the Python of the peers' environment")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/starcast-list-peers")
    parser.add_argument(
        "--minutes", type=float, default=60, help="processor minutes for each peer on each set"
    )
    given = parser.parse_args()
    print(ROW.format("Set", "System", "Measure", "Figure", "Seconds", ""))
    for name in given.sets:
        for label, figure, seconds, note in rows_of(name, given):
            cells = PROTOCOLS[name].measure, f"{figure:.4f}", f"{seconds:.1f}" if seconds else ""
            print(ROW.format(name, label, *cells, note), flush=True)
