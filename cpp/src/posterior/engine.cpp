#include "posterior/engine.hpp"

#include "posterior/state.hpp"

namespace empbayes {

Engine::Engine(const std::vector<Prior>& priors) : state_(std::make_unique<State>()) {
  state_->priors.reserve(priors.size());
  for (const Prior& prior : priors) state_->priors.emplace_back(prior);
}

Engine::~Engine() = default;

}  // namespace empbayes
