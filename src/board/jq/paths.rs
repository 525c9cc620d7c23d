//! Changes a value at its paths as jq does: missing parents are made, and keys keep their order.

use std::collections::BTreeSet;
use std::iter::once;

use jaq_core::path::Opt;
use jaq_core::{ValT, ValXs};
use jaq_json::{Error, Rc, Val, ValR, ValX};

/// jq's own bound on the index that an assignment may fill an array up to.
const LONGEST_ARRAY: isize = 1 << 29;

/// Puts the first result of `change` at each path, and deletes those for which it has none.
pub(super) fn update<'a>(
    mut value: Val,
    paths: &Val,
    change: impl Fn(Val) -> ValXs<'a, Val>,
) -> ValX<'a> {
    let mut emptied = Vec::new();
    for path in list(paths)? {
        let path = list(path)?;
        let old = path.iter().try_fold(value.clone(), Val::index)?;
        match change(old).next() {
            Some(new) => value = set(value, path, &new?)?,
            None => emptied.push(path),
        }
    }

    emptied.sort();
    delete(value, &emptied)
}

pub(super) fn list(value: &Val) -> Result<&[Val], Error> {
    match value {
        Val::Arr(items) => Ok(items),
        _ => Err(Error::str("Paths must be specified as an array")),
    }
}

pub(super) fn set<'a>(value: Val, path: &[Val], new: &Val) -> ValX<'a> {
    let Some((key, rest)) = path.split_first() else {
        return Ok(new.clone());
    };

    let parent = with_room_for(value, key)?;
    parent.map_index(key, Opt::Essential, |child| once(set(child, rest, new)))
}

fn with_room_for(parent: Val, key: &Val) -> ValR {
    match (parent, key) {
        (Val::Null, Val::TStr(_)) => Ok(Val::obj(Default::default())),
        (Val::Null, Val::Num(_) | Val::Obj(_)) => with_room_for(Val::Arr(Rc::default()), key),
        (parent @ Val::Obj(_), Val::TStr(_)) | (parent @ Val::Arr(_), Val::Obj(_)) => Ok(parent),
        (Val::Arr(mut items), Val::Num(index)) => {
            let length = items.len() as isize;
            match index.as_isize() {
                None => return Err(Error::index(Val::Arr(items), key.clone())),
                Some(LONGEST_ARRAY..) => return Err(Error::str("Array index too large")),
                Some(index) if index < -length => {
                    return Err(Error::str("Out of bounds negative array index"));
                }
                Some(index) if index >= length => {
                    Rc::make_mut(&mut items).resize(index as usize + 1, Val::Null);
                }
                Some(_) => {}
            }
            Ok(Val::Arr(items))
        }
        (parent, key) => Err(Error::index(parent, key.clone())),
    }
}

/// Deletes the sorted paths all at once, so that none shifts the indices of another.
pub(super) fn delete<'a>(mut value: Val, paths: &[&[Val]]) -> ValX<'a> {
    if value == Val::Null || paths.iter().any(|path| path.is_empty()) {
        return Ok(Val::Null);
    }

    let mut keys = BTreeSet::new();
    for group in paths.chunk_by(|one, other| one[0] == other[0]) {
        let key = &group[0][0];
        if group[0].len() == 1 {
            keys.insert(key);
        } else if value.clone().index(key)? != Val::Null {
            let rests: Vec<&[Val]> = group.iter().map(|path| &path[1..]).collect();
            value = value.map_index(key, Opt::Essential, |child| once(delete(child, &rests)))?;
        }
    }

    Ok(without(value, &keys)?)
}

fn without(parent: Val, keys: &BTreeSet<&Val>) -> ValR {
    let Some(first) = keys.first() else {
        return Ok(parent);
    };

    match parent {
        Val::Obj(mut fields) if keys.iter().all(|key| matches!(key, Val::TStr(_))) => {
            Rc::make_mut(&mut fields).retain(|key, _| !keys.contains(key));
            Ok(Val::Obj(fields))
        }
        Val::Arr(items) => {
            // An index or a slice of the list of places gives the places that it means.
            let places: Val = (0..items.len()).map(Val::from).collect();
            let mut doomed = BTreeSet::new();
            for key in keys {
                match places.clone().index(key)? {
                    Val::Arr(slice) => doomed.extend(slice.iter().cloned()),
                    place => doomed.extend([place]),
                }
            }

            let is_kept = |(place, _): &(usize, &Val)| !doomed.contains(&Val::from(*place));
            let kept = items.iter().enumerate().filter(is_kept);
            Ok(kept.map(|(_, item)| item.clone()).collect())
        }
        parent => Err(Error::index(parent, (*first).clone())),
    }
}
