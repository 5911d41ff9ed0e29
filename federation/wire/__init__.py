"""What crosses the broker: topics, signed messages and chunked files.

docs/protocol.md has the topics and the envelope, and `messages` has the fields.

Rules:

- A site is offline after three missed heartbeats and five seconds.
- An answer to a closed phase is set aside as late, a second and different one as repeated, and one
  that was never asked for as stale. A site ignores a release whose number is not above the highest
  that it has seen, and a task earlier than its latest.
- A site sends the same answer until a `bulletin` has it. A job that is killed is tried three times.
  An aggregator that restarts pools the saved updates again, and starts the deadline anew.
- Rounds of sums are numbered apart, so a site may have one task of each kind. A plain one asks only
  the sites whose `contribution` has changed, and needs no quorum. A restart drops it. A model's
  manifest lists its contributions' ids in `metrics.contributions`, with no site's name, and a site
  keeps the examples of its last 20 and of the live model's, so that it knows its own part.
- A receiver asks for up to 8 chunks at a time. It halves that after a loss, and asks again after 1
  to 30 seconds of silence. A part-fetched file survives a restart.

Files, whose sizes are checked before they are fetched or inflated:

- The global model and SCAFFOLD's correction are safetensors.
- An update is deflated safetensors. `d/<tensor>` is the site's weights less the global model's, as
  int8 with one float32 scale for each 256 values in `s/d/<tensor>`. BatchNorm statistics are
  float32. `c/<tensor>` is SCAFFOLD's control. An update may have the global model's float32 size
  and 2 KiB for each tensor, or twice that for SCAFFOLD.
- An evaluation report is JSON of at most 1 MB. For `candidate` and `release`, it has the number of
  boards and, by class, the defects and the true and false calls in 50 confidence bins. While the
  release is a two-pass model, `sizes` counts those defects as `count_sizes` does.
- Sums are little-endian int64, of exactly the request's `length`: for each of its names a count and
  the features' totals, and then the upper triangle of their products, row by row.
- A check report is little-endian int64: for each name its examples, how many the candidate names
  rightly and wrongly, and the same for the release.
- A model is at most 16 files of a model folder, each fetched by its own hash.
"""
