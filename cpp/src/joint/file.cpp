// A joint model's file, as docs/reference/model-format.md describes it.
#include "format/files.hpp"
#include "format/format.hpp"
#include "format/json_field.hpp"
#include "joint/definition.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace joint {
namespace {

constexpr std::string_view kFormat = "empbayes-joint-model";
constexpr std::size_t kVersion = 1;

constexpr std::pair<std::string_view, double Frame::*> kFrameFields[] = {
    {"centre", &Frame::centre},         {"variance", &Frame::variance},
    {"extra", &Frame::extra},           {"floor", &Frame::floor},
    {"typical_se", &Frame::typical_se}, {"shift", &Frame::shift},
    {"doubt", &Frame::doubt},           {"mean_variance", &Frame::mean_variance},
    {"window", &Frame::window},         {"reach", &Frame::reach},
    {"unseen", &Frame::unseen},         {"near_zero", &Frame::near_zero},
    {"se_level", &Frame::se_level},     {"se_slope", &Frame::se_slope},
    {"se_reach", &Frame::se_reach},     {"echo", &Frame::echo},
    {"origin", &Frame::origin}};

template <class Values, class Write>
std::string list(const Values& values, const Write& write) {
  std::string text = "[";
  for (const auto& value : values) text.append(text.size() > 1 ? "," : "").append(write(value));
  return text += ']';
}

std::string write_model(const Model& model) { return json_string(model.to_json()); }
Model read_model(const JsonField& field) { return Model::from_json(field.text()); }

std::string write_link(const Scale& scale) {
  return list(kSeLinkFields,
              [&](const auto& field) { return number_text(scale.link().*field.second); });
}

Scale read_link(const JsonField& field) {
  const Vector values = field.numbers();
  require_size("a link", values.size(), std::size(kSeLinkFields));
  SeLink link;
  for (std::size_t k = 0; k < values.size(); ++k) link.*kSeLinkFields[k].second = values[k];
  validate(link);
  return Scale(link);
}

std::string write_group(const GroupPrior& prior) {
  std::string text = "\n  {\"trend\":" + number_text(prior.trend);
  const auto add = [&](std::string_view key, const std::string& value) {
    text.append(",\n   \"").append(key).append("\":").append(value);
  };
  add("power", prior.power ? number_text(*prior.power) : "null");
  add("proportional", prior.proportional ? "true" : "false");
  for (const auto& field : kFrameFields) {
    add(field.first,
        list(prior.frames, [&](const Frame& f) { return number_text(f.*field.second); }));
  }
  add("weights", list(prior.mixture.weights, number_text));
  add("means", list(prior.mixture.means, number_text));
  add("covariances", list(prior.mixture.covariances, number_text));
  add("slabs", list(prior.mixture.slabs, number_text));
  add("alone", list(prior.alone, number_text));
  add("error_correlation", list(prior.error_correlation, number_text));
  add("effects_covariance", list(prior.covariance, number_text));
  add("columns", list(prior.columns, write_model));
  if (!prior.scales.empty()) add("links", list(prior.scales, write_link));
  return text += '}';
}

GroupPrior read_group(const JsonField& group, std::size_t d) {
  group.require_keys({"trend",
                      "power",
                      "proportional",
                      "centre",
                      "variance",
                      "extra",
                      "floor",
                      "typical_se",
                      "shift",
                      "doubt",
                      "mean_variance",
                      "se_level",
                      "se_slope",
                      "se_reach",
                      "window",
                      "reach",
                      "unseen",
                      "near_zero",
                      "echo",
                      "origin",
                      "weights",
                      "means",
                      "covariances",
                      "slabs",
                      "alone",
                      "error_correlation",
                      "effects_covariance",
                      "columns"},
                     {"links"});
  GroupPrior prior{group["columns"].list<Model>(read_model),
                   std::vector<Frame>(d),
                   group["trend"].number(),
                   group["power"].is_null() ? std::nullopt : std::optional(group["power"].number()),
                   group["proportional"].flag(),
                   {d, group["weights"].numbers(), group["means"].numbers(),
                    group["covariances"].numbers(), group["slabs"].numbers()},
                   group["alone"].numbers(),
                   group["error_correlation"].numbers(),
                   group["effects_covariance"].numbers()};
  for (const auto& [key, field] : kFrameFields) {
    const Vector values = group[key].numbers();
    require_size(key, values.size(), d);
    for (std::size_t j = 0; j < d; ++j) prior.frames[j].*field = values[j];
  }
  if (group.has("links")) prior.scales = group["links"].list<Scale>(read_link);
  return prior;
}

}  // namespace

Definition parse_model(std::string_view text) {
  const JsonField file = JsonField::parse(text);
  if (!file.has("format")) file.refuse("be an object with the key \"format\"");
  if (file["format"].text() != kFormat) file["format"].refuse("be " + json_string(kFormat));
  if (file["version"].count() != kVersion) file["version"].refuse("be 1, for this release");
  file.require_keys({"format", "version", "names", "layout", "groups"});
  std::vector<std::string> names = file["names"].list<std::string>(&JsonField::text);
  const std::size_t d = column_names(names, names.size()).size();
  const auto group = [&](const JsonField& field) { return read_group(field, d); };
  return {std::move(names), read_model(file["layout"]), file["groups"].list<GroupPrior>(group)};
}

bool is_joint_file(std::string_view text) {
  if (text.find(kFormat) == std::string_view::npos) return false;  // spares most files a parse
  const JsonField file = JsonField::parse(text);
  return file.has("format") && file["format"].is_text() && file["format"].text() == kFormat;
}

}  // namespace joint

JointModel JointModel::load(const std::filesystem::path& path) {
  try {
    return JointModel(joint::parse_model(read_file(path, kLargestFile)));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument("cannot load the model in " + path.string() + ": " + error.what());
  }
}

JointModel JointModel::from_json(std::string_view text) {
  try {
    return JointModel(joint::parse_model(text));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(std::string("cannot load the model: ") + error.what());
  }
}

void JointModel::save(const std::filesystem::path& path) const { replace_file(path, to_json()); }

std::string JointModel::to_json() const {
  std::string text = "{\n \"format\":" + json_string(joint::kFormat);
  text.append(",\n \"version\":").append(std::to_string(joint::kVersion));
  text.append(",\n \"names\":").append(joint::list(names(), json_string));
  text.append(",\n \"layout\":").append(joint::write_model(layout()));
  text.append(",\n \"groups\":").append(joint::list(definition_->groups, joint::write_group));
  text += "}\n";
  // Never write what could not be read back.
  require(text.size() <= kLargestFile, "the model is too large for a file, which holds 512 MiB");
  JsonField::require_within_limits(text);
  return text;
}

}  // namespace empbayes
