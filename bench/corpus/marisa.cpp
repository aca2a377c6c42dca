// Builds a trie of phrases, then looks them up, restores them and completes prefixes.
#include "harness.h"
#include "marisa/trie.h"

void workload() {
  marisa::Keyset phrases;
  for (int count = scaled(48000); count; count--) phrases.push_back(random_sentence(1 + random_below(3)));
  marisa::Trie trie;
  trie.build(phrases);
  digest_number(trie.io_size());

  marisa::Agent agent;
  for (int queries = scaled(48000); queries; queries--) {
    agent.set_query(random_sentence(1 + random_below(2)));
    if (trie.lookup(agent)) digest_number(agent.key().id());
    if (queries % 4) continue;
    agent.set_query(random_below(trie.num_keys()));
    trie.reverse_lookup(agent);
    digest(agent.key().ptr(), agent.key().length());
    agent.set_query(random_word());
    for (int shown = 0; shown < 5 && trie.predictive_search(agent); shown++) digest_number(agent.key().id());
  }
}
