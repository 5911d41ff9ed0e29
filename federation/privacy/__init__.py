"""Secure aggregation and differential privacy. docs/security.md says what each protects.

A secure round has two secure sums: one of updates or of the classifier's sums, and one of the
gate's counts. A site keeps its result, and answers with an advert in place of a file: two fresh
X25519 keys, the hash of its self mask's seed and its minimum of sites, signed together with a hash
of the whole request. Four steps follow. A site answers each once, and repeats that if asked again.

1. `share`: the site checks that its neighbours are accepted members who signed the same request, so
   that the aggregator cannot invent sites, swap keys or hand out different models. It seals Shamir
   shares of its seed and its mask key for each of them.
2. `mask`: if enough remain, it sends its vector with its self mask and one mask for each neighbour,
   and signs who was present.
3. `confirm`: it checks that its neighbours masked with the same sites, and that enough remain and
   are connected. It signs who is in the sum.
4. `unmask`: given such signatures from over two thirds of the sites, it shows its own seed, a share
   of the seed of each neighbour in the sum, and a share of the mask key of each that dropped out.
   It never shows both kinds for one peer, so lying about who dropped out gains nothing.

Up to 61 sites are all neighbours, and over two thirds of the shares give a secret, or 22 at most. A
larger fleet is a ring, in which each site has the nearest 60. Enough remain when they are over two
thirds of those that began, no fewer than the minimum of the site or a neighbour, and on a ring when
each still has 21 neighbours. A ring that loses a third at random fails less than once in 1,000.

Before a site signs at `confirm`, it saves a hash of the sites in the sum under a hash of its own
part, and it never signs for that part with other sites. So a retry cannot be subtracted from an
abandoned round. Rounds of sums have no such rule, because no site could then join or leave.

The `*_vector` modules give each vector's words. The attacks are tried in `test_secure_sum.py`,
`test_site.py`, `test_secure_rounds.py` and `test_secure_traffic.py`.
"""
