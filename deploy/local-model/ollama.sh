# shellcheck shell=bash
# shellcheck disable=SC2154 # root, home, cache and llmagent are set by deploy/quickstart, which sources this.
# A local model on an Ollama of the quickstart's own, which runs only as long as one of its commands does.

# It calls tools, speaks Russian and English, does not think aloud, and fits 8 GB of memory.
preferred_model=${LLMAGENT_LOCAL_MODEL:-qwen3:4b-instruct}
ollama_address=127.0.0.1:${LLMAGENT_OLLAMA_PORT:-11533}

WINDOW=8192
FALLBACK_MODEL=llmagent-smollm2
FALLBACK_SOURCE=HuggingFaceTB/SmolLM2-1.7B-Instruct
# It picks a tool at random when given more.
FALLBACK_TOOLS="read"

# With the cache for its home, or it would keep a key in ~/.ollama.
own_ollama() { HOME=$cache OLLAMA_HOST=$ollama_address ollama "$@"; }
has_model() { own_ollama show "$1" >/dev/null 2>&1; }
ollama_answers() { ask_locally "http://$ollama_address/api/version" >/dev/null; }
uses_own_ollama() { grep -qsF "$ollama_address" "$home/config.yaml"; }

# Fails once another model has been chosen, though the provider is still in the config.
own_model() {
  uses_own_ollama && "$llmagent" config get agents.defaults.model 2>/dev/null </dev/null | grep -oPm1 '\blocal/\K[\w.:/-]+'
}

install_ollama() {
  local conda scratch=$cache/ollama-download
  local url=${LLMAGENT_OLLAMA_URL:-https://ollama.com/download/ollama-linux-$(architecture).tar.zst}
  say "putting Ollama in $cache/ollama (about 2 GB)"
  rm -rf "$scratch" "$cache/ollama"
  mkdir -p "$scratch"
  if { have zstd || apt_install zstd; } && download "$url" | tar -x --zstd -C "$scratch"; then
    mv "$scratch" "$cache/ollama"
    return
  fi
  rm -rf "$scratch"
  for conda in micromamba mamba conda; do
    have "$conda" || continue
    say "Ollama's own release cannot be had; taking conda-forge's build, which uses no GPU"
    CONDA_PKGS_DIRS=$scratch "$conda" create --quiet --yes --prefix "$cache/ollama" --override-channels \
      --channel conda-forge 'ollama=*=cpu*' >&2 && rm -rf "$scratch" && return
  done
  fail "cannot get Ollama; install it (https://ollama.com/download) or micromamba, or set a provider's key"
}

# Each command has a shared lock on the file, through a process that ends with it.
join_users() {
  {
    flock --shared 9
    setsid setpriv --pdeathsig TERM sleep infinity </dev/null >/dev/null 2>&1 &
  } 9>"$cache/ollama.users"
}

# Stops Ollama once the last user has gone, and keeps new ones waiting until it has ended.
serve_while_used() {
  ollama serve &
  exec 9>"$1"
  flock 9 &
  wait -n
  jobs -p | xargs kill
  wait
}

start_ollama() {
  have ollama || install_ollama
  join_users
  ollama_answers && return
  # In a session of its own, so that the Ctrl-C that stops a turn does not reach it.
  HOME=$cache OLLAMA_HOST=$ollama_address OLLAMA_MODELS=$cache/models OLLAMA_CONTEXT_LENGTH=$WINDOW OLLAMA_NO_CLOUD=1 \
    OLLAMA_KEEP_ALIVE=30m setsid bash -c "$(declare -f serve_while_used); serve_while_used \"\$0\"" "$cache/ollama.users" \
    </dev/null >"$cache/ollama.log" 2>&1 &
  local ollama_pid=$! deadline=$((SECONDS + 120))
  until ollama_answers; do
    if ! kill -0 "$ollama_pid" 2>/dev/null || ((SECONDS > deadline)); then
      fail "Ollama did not start; see $cache/ollama.log"
    fi
    sleep 0.2
  done
}

import_fallback() {
  local file weights=$cache/smollm2
  mkdir -p "$weights"
  for file in config.json generation_config.json special_tokens_map.json tokenizer.json tokenizer_config.json model.safetensors; do
    [[ -e $weights/$file ]] && continue
    download --continue-at - --output "$weights/$file.part" "${HF_ENDPOINT:-https://huggingface.co}/$FALLBACK_SOURCE/resolve/main/$file" ||
      fail "cannot download $FALLBACK_SOURCE; run this again to resume, or set a provider's key"
    mv "$weights/$file.part" "$weights/$file"
  done
  say "converting it, which takes a minute or more"
  cp "$root/deploy/local-model/Modelfile" "$weights"
  own_ollama create "$FALLBACK_MODEL" --quantize q8_0 --file "$weights/Modelfile" >"$cache/import.log" 2>&1 ||
    fail "Ollama cannot import it; see $cache/import.log"
  rm -rf "$weights"
  remove_unused_blobs
}

# Ollama keeps the weights as they came and as they were before quantising, though no model refers to them.
remove_unused_blobs() {
  local blob
  for blob in "$cache"/models/blobs/sha256-*; do
    grep -rqF "sha256:${blob##*/sha256-}" "$cache/models/manifests" || rm -f "$blob"
  done
}

# The weights are there from an earlier run, whose template may be older.
renew_fallback() {
  sed "s/^FROM .*/FROM $FALLBACK_MODEL/" "$root/deploy/local-model/Modelfile" >"$cache/Modelfile"
  own_ollama create "$FALLBACK_MODEL" --file "$cache/Modelfile" >"$cache/import.log" 2>&1 ||
    fail "Ollama cannot update $FALLBACK_MODEL; see $cache/import.log"
}

# The config outlives the cache. A failure here must leave the way open to choose another model.
restore_local_model() {
  local model
  model=$(own_model) || return 0
  has_model "$model" && return
  say "$model is not in $cache, so it is downloaded again"
  if [[ $model == "$FALLBACK_MODEL" ]]; then (import_fallback); else own_ollama pull "$model" >&2; fi ||
    say "$model cannot be had now; run this again later, or choose another model: see docs/models.md"
}

set_up_local_model() {
  say "there is no provider key and no model server, so a local model is set up"
  start_ollama
  if has_model "$preferred_model" || own_ollama pull "$preferred_model" >&2; then
    configure_local "http://$ollama_address" ollama "$preferred_model" "$WINDOW" "$LOCAL_TOOLS"
    return
  fi
  say "$preferred_model cannot be downloaded; taking $FALLBACK_SOURCE from Hugging Face (3.4 GB)"
  say "that model is far weaker and knows only English: it shows that things work, and no more"
  if has_model "$FALLBACK_MODEL"; then renew_fallback; else import_fallback; fi
  configure_local "http://$ollama_address" ollama "$FALLBACK_MODEL" "$WINDOW" "$FALLBACK_TOOLS"
}
