// Which model is to speak: one that the bot knows, or a new one at some provider.
import { send } from "../api.js";
import { box, folded, h, select } from "../dom.js";
import { patchChildren } from "../patch.js";
import { field, keyInput, numberInput, showField, textInput } from "./fields.js";

const ON_THIS_MACHINE = { timeout_s: 600 };
const PRESETS = {
  gemini: { label: "Gemini", provider: "gemini", example: "gemini-3.8-flash", calls: "20" },
  openai: { label: "OpenAI", url: "https://api.openai.com/v1", example: "gpt-6-luna" },
  openrouter: { label: "OpenRouter", url: "https://openrouter.ai/api/v1", example: "openai/gpt-6-luna" },
  deepseek: { label: "DeepSeek", url: "https://api.deepseek.com/v1", example: "deepseek-flash" },
  ollama: { label: "Ollama", url: "http://localhost:11434/v1", example: "qwen3:8b", also: ON_THIS_MACHINE },
  lmstudio: { label: "LM Studio", url: "http://localhost:1234/v1", example: "qwen3-8b", also: ON_THIS_MACHINE },
  llamacpp: { label: "llama.cpp", url: "http://localhost:8080/v1", example: "model.gguf", also: ON_THIS_MACHINE },
  other: { label: "Another OpenAI-compatible server", url: "", example: "" },
};
const KNOWN = "known:";
const LONGEST_STEM = 36;

export class ModelChoice {
  #known = [];
  #source = select("Provider", "gemini", Object.keys(PRESETS), { onchange: () => this.#followSource() });
  #url = textInput({ placeholder: "https://example.com/v1" });
  #id = textInput();
  #key = keyInput();
  #numbers = {
    daily_usd: numberInput("1"),
    daily_calls: numberInput(),
    input_usd_per_million: numberInput(),
    output_usd_per_million: numberInput(),
  };
  #budget = folded("Its budget and prices", box("fields",
    field("Most dollars a day", this.#numbers.daily_usd, "It is not called once they are spent"),
    field("Most calls a day", this.#numbers.daily_calls),
    field("Dollars for a million prompt tokens", this.#numbers.input_usd_per_million, "Left empty, a price is assumed"),
    field("Dollars for a million reply tokens", this.#numbers.output_usd_per_million, "A server on your own network is free")));

  node = h("div", {}, box("fields",
    field("Provider", this.#source),
    field("Server's address", this.#url),
    field("Model's id", this.#id),
    field("Key", this.#key, "Sent only to this server, and never shown again. A local one may need none")), this.#budget);

  constructor() {
    this.offer([]);
    this.#followSource();
  }

  get #preset() {
    return PRESETS[this.#source.value];
  }

  get #knownName() {
    return this.#source.value.slice(KNOWN.length);
  }

  get isChosen() {
    return !this.#preset || Boolean(this.#id.value.trim());
  }

  offer(models) {
    const chosen = this.#source.value;
    this.#known = models;
    const options = [
      ...Object.entries(PRESETS).map(([name, { label }]) => [name, label]),
      ...models.filter((each) => each.can_be_asked).map(({ name, model }) => [KNOWN + name, `Known: ${name} (${model})`]),
    ];
    patchChildren(this.#source, [...select("", "", options).children]);
    if (this.#source.value !== chosen) this.#followSource();
  }

  forgetKey() {
    this.#key.value = "";
  }

  /** What `portfolios/cost` needs. The key plays no part in that. */
  planned(stem) {
    return this.#preset ? { llm: this.#freeName(stem), model: this.#description() } : { llm: this.#knownName };
  }

  test() {
    return this.#preset ? send("POST", "models/test", { body: this.#withKey() }) : send("POST", `models/${encodeURIComponent(this.#knownName)}/test`);
  }

  /** Its name, once the bot knows it. A new one is the known choice from then on, so a second try adds no twin. */
  async entered(stem) {
    if (this.#preset) {
      const added = await send("POST", "models", { body: { name: this.#freeName(stem), ...this.#withKey() } });
      this.offer([...this.#known.filter((each) => each.name !== added.name), added]);
      this.#source.value = KNOWN + added.name;
      this.#followSource();
    }
    return this.#knownName;
  }

  /** A key that was meant for one provider must not go to the next. */
  #followSource() {
    const preset = this.#preset;
    for (const input of [this.#id, this.#key, ...Object.values(this.#numbers)]) input.value = "";
    this.#url.value = preset?.url ?? "";
    this.#id.placeholder = preset?.example ? `such as ${preset.example}` : "";
    this.#numbers.daily_calls.placeholder = preset?.calls ?? "2000";
    showField(this.#url, preset?.url !== undefined);
    for (const input of [this.#id, this.#key]) showField(input, Boolean(preset));
    this.#budget.hidden = !preset;
  }

  #description() {
    const { provider = "openai", also } = this.#preset;
    const numbers = Object.entries(this.#numbers).filter(([, input]) => input.value).map(([name, input]) => [name, Number(input.value)]);
    return { provider, model: this.#id.value.trim(), base_url: this.#url.value.trim(), ...also, ...Object.fromEntries(numbers) };
  }

  #withKey() {
    return { ...this.#description(), api_key: this.#key.value.trim() || null };
  }

  #freeName(stem) {
    const taken = new Set(this.#known.map((each) => each.name));
    let name = stem;
    for (let number = 2; taken.has(name); number++) name = `${stem.slice(0, LONGEST_STEM)}-${number}`;
    return name;
  }
}
