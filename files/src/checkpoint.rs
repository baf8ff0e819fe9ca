//! Several files as one: a sharded model, or a folder of dumps.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use tsr_engine::Context;

use crate::item::printable;
use crate::part::Part;
use crate::read::{self, Contents, FileHold, Placement};
use crate::{Error, Extra, Format, Item, Result, invalid};

/// Only a link to a folder above leads deeper than this.
const MAX_DEPTH: usize = 16;
/// Later files are closed between reads, since a process may have only so many open.
const MAX_OPEN_FILES: usize = 128;
/// What the transformers library calls the weights of a model that has one file.
const MODEL_STEMS: [&str; 2] = ["model", "pytorch_model"];
const INDEX_ENDING: &str = ".index.json";

/// This is like [`open`](crate::open), but also takes a folder, or the index of a sharded model.
pub fn open_checkpoint(cx: &mut Context, path: &Path, place: Placement) -> Result<Contents> {
    let is_index = path.to_string_lossy().ends_with(INDEX_ENDING);
    if !is_index && !path.is_dir() {
        return read::open(cx, path, place);
    }
    let root = if is_index { path.parent().unwrap_or(path) } else { path };
    let mut reader = Reader { cx, place, root, opened: Vec::new(), skipped: Vec::new() };
    let item = if is_index { reader.indexed(path)?.0 } else { reader.folder(path, 0)? };
    let Reader { opened, skipped, .. } = reader;
    if opened.is_empty() {
        return Err(invalid("it holds no .pt, .safetensors, .npy or .npz file"));
    }
    Ok(Contents {
        item,
        count: 1,
        is_pickled: opened.iter().all(|file| file.is_pickled),
        formats: opened.iter().flat_map(|file| &file.formats).copied().collect(),
        files: opened.len(),
        skipped,
        hold: Some(FileHold::joined(opened.into_iter().filter_map(|file| file.hold))),
    })
}

/// This is to [`open_checkpoint`] what [`load`](crate::load) is to [`open`](crate::open).
pub fn load_checkpoint(cx: &mut Context, path: &Path, place: Placement) -> Result<Contents> {
    read::secure(open_checkpoint(cx, path, place)?)
}

/// Orders names as people do, with `step2` before `step10`.
fn natural_key(name: &str) -> Vec<(usize, &[u8])> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run)).collect()
}

/// The model's name and its number of shards, for a name such as `model-00001-of-00003.bin`.
fn shard_of(name: &str) -> Option<(&str, usize)> {
    let (start, total) = name.rsplit_once('.')?.0.rsplit_once("-of-")?;
    let (model, number) = start.rsplit_once('-')?;
    number.parse::<usize>().ok().and(Some((model, total.parse().ok()?)))
}

fn without_extension(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Other programs write `.bin` and `.ckpt` files too, so there the first bytes decide.
fn holds_tensors(path: &Path) -> bool {
    let starts = [&b"PK\x03\x04"[..], b"\x80\x02\x8a", b"version https://git-lfs"];
    let is_known = |head: Vec<u8>| starts.iter().any(|start| head.starts_with(start));
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("bin" | "ckpt" | "distcp") => {
            Part::open(path).and_then(|file| file.head(32)).map_or(true, is_known)
        }
        _ => Format::of_extension(path).is_some(),
    }
}

/// One of the things in a folder.
struct Member {
    stem: String,
    /// What it is called if another has the same stem.
    name: String,
    item: Item,
    is_model: bool,
}

struct Reader<'a> {
    cx: &'a mut Context,
    place: Placement<'a>,
    root: &'a Path,
    /// The files so far, without their items.
    opened: Vec<Contents>,
    skipped: Vec<String>,
}

impl Reader<'_> {
    fn name_of(&self, path: &Path) -> String {
        printable(&path.strip_prefix(self.root).unwrap_or(path).to_string_lossy())
    }

    fn file(&mut self, path: &Path) -> Result<Item> {
        let mut contents = read::open(self.cx, path, self.place).map_err(|error| match error {
            Error::Unsupported(_) | Error::Engine(_) => error,
            _ => invalid(format!("{}: {error}", self.name_of(path))),
        })?;
        if let Some(hold) = contents.hold.as_ref().filter(|_| self.opened.len() >= MAX_OPEN_FILES) {
            hold.close_between_reads();
        }
        let item = std::mem::replace(&mut contents.item, Item::List(Vec::new()));
        self.opened.push(contents);
        Ok(item)
    }

    /// The model that an index describes, and the paths of its shards.
    fn indexed(&mut self, path: &Path) -> Result<(Item, Vec<PathBuf>)> {
        let name = self.name_of(path);
        let fault = |what: &str| invalid(printable(&format!("the index {name} {what}")));
        let index: serde_json::Value = serde_json::from_slice(&Part::open(path)?.read()?)
            .map_err(|error| fault(&format!("is damaged: {error}")))?;
        let map = index["weight_map"].as_object().ok_or_else(|| fault("has no `weight_map`"))?;
        let mut listed = BTreeMap::<_, Vec<_>>::new();
        for (tensor, shard) in map {
            let is_inside =
                |it: &&str| Path::new(it).components().all(|it| matches!(it, Component::Normal(_)));
            let shard = shard.as_str().filter(is_inside);
            let shard =
                shard.ok_or_else(|| fault(&format!("puts `{tensor}` outside its folder")))?;
            listed.entry((natural_key(shard), shard)).or_default().push(tensor);
        }
        let (mut shards, mut paths) = (Vec::new(), Vec::new());
        for ((_, shard), tensors) in listed {
            let shard_path = path.with_file_name(shard);
            let item = self.file(&shard_path)?;
            let present: HashSet<_> = item.flatten().into_iter().map(|entry| entry.name).collect();
            if let Some(lost) = tensors.iter().find(|it| !present.contains(&printable(it))) {
                return Err(fault(&format!("puts `{lost}` in {shard}, which lacks it")));
            }
            shards.push(item);
            paths.push(shard_path);
        }
        let mut item = merged(shards)?;
        if let Some(metadata) = index["metadata"].as_object().filter(|it| !it.is_empty()) {
            let entries = metadata.iter().map(|(key, value)| {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                (key.as_str().into(), text.as_str().into())
            });
            item = item.with_bookkeeping("index", Item::dict(entries.collect()));
        }
        Ok((item, paths))
    }

    /// A dict of what the folder holds. If that is one model, its tensors are at the top, so that
    /// they have the same names however it is stored.
    fn folder(&mut self, folder: &Path, depth: usize) -> Result<Item> {
        if depth == MAX_DEPTH {
            return Err(invalid("its folders nest too deeply, or a link leads in a circle"));
        }
        let mut members = self.members(folder, depth)?;
        let models = members.iter().filter(|member| member.is_model).count();
        let model = members.extract_if(.., |member| member.is_model && models == 1).next();
        let mut stems = BTreeMap::<String, usize>::new();
        for member in &members {
            *stems.entry(member.stem.clone()).or_default() += 1;
        }
        let entries = members.into_iter().map(|Member { stem, name, item, .. }| {
            (if stems[&stem] == 1 { stem } else { name }.as_str().into(), item)
        });
        let others = Item::dict(entries.collect());
        match model {
            Some(model) => merged(vec![model.item, others]),
            None => Ok(others),
        }
    }

    fn members(&mut self, folder: &Path, depth: usize) -> Result<Vec<Member>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            files.push((entry.file_name().to_string_lossy().into_owned(), entry.path()));
        }
        files.retain(|(name, _)| !name.starts_with('.'));
        files.sort_by(|(a, _), (b, _)| natural_key(a).cmp(&natural_key(b)));

        let (mut members, mut taken) = (Vec::new(), BTreeSet::new());
        for (name, path) in &files {
            let Some(name) = name.strip_suffix(INDEX_ENDING) else { continue };
            let (item, shards) = self.indexed(path)?;
            taken.extend(shards.into_iter().chain([path.clone()]));
            let stem = without_extension(name).to_owned();
            members.push(Member { stem, name: name.to_owned(), item, is_model: true });
        }
        for (name, path) in &files {
            let (stem, item, is_model) = match shard_of(name) {
                _ if taken.contains(path) => continue,
                _ if path.is_dir() => match self.folder(path, depth + 1)? {
                    item if item.is_empty() => continue,
                    item => (name.as_str(), item, false),
                },
                // A broken link is no file either, and has to give its error.
                _ if (path.exists() && !path.is_file()) || !holds_tensors(path) => {
                    self.skipped.push(self.name_of(path));
                    continue;
                }
                Some(shard @ (model, total)) => {
                    let is_sibling = |(other, at): &&(String, PathBuf)| {
                        shard_of(other) == Some(shard) && at.extension() == path.extension()
                    };
                    let paths = Vec::from_iter(files.iter().filter(is_sibling).map(|(_, at)| at));
                    if paths.len() != total {
                        let (model, found) = (printable(model), paths.len());
                        return Err(invalid(format!("{model} has {found} of its {total} shards")));
                    }
                    taken.extend(paths.iter().copied().cloned());
                    let shards = paths.into_iter().map(|path| self.file(path));
                    (model, merged(shards.collect::<Result<_>>()?)?, true)
                }
                None => {
                    let (stem, item) = (without_extension(name), self.file(path)?);
                    let is_model = MODEL_STEMS.contains(&stem) && is_dict(&item);
                    (stem, item, is_model)
                }
            };
            members.push(Member { stem: stem.to_owned(), name: name.clone(), item, is_model });
        }
        Ok(members)
    }
}

fn is_dict(item: &Item) -> bool {
    match item {
        Item::WithExtra(item, _) => is_dict(item),
        _ => matches!(item, Item::Dict(..)),
    }
}

/// Joins dicts. Metadata that they repeat is kept once.
fn merged(dicts: Vec<Item>) -> Result<Item> {
    let (mut entries, mut extras) = (Vec::new(), Vec::<Box<Extra>>::new());
    let (mut keys, mut seen) = (HashSet::new(), HashSet::new());
    for mut item in dicts {
        while let Item::WithExtra(inner, extra) = item {
            if !extra.item.tensors().is_empty() || seen.insert(format!("{extra:?}")) {
                extras.push(extra);
            }
            item = *inner;
        }
        let Item::Dict(own, _) = item else { return Err(invalid("a shard is not a dict")) };
        for key in own.iter().filter_map(|(key, _)| key.literal()) {
            if let Some(key) = keys.replace(key) {
                return Err(invalid(format!("two of its files hold {key}")));
            }
        }
        entries.extend(own);
    }
    let with = |item, extra| Item::WithExtra(Box::new(item), extra);
    Ok(extras.into_iter().rev().fold(Item::dict(entries), with))
}
