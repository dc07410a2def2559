//! What a `follow` operation means. Following is outside consensus, so a block can hold any nonsense.

use chainwake::graphene::Network;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{HARD_FORK_27, is_name};
use crate::model::FollowState;

/// Up to here, Hive and Steem take a follow without its name.
const LAST_BARE_FOLLOW: u64 = 5_999_999;

#[derive(Deserialize)]
pub(super) struct Custom {
    pub(super) required_auths: Vec<String>,
    pub(super) required_posting_auths: Vec<String>,
    pub(super) id: String,
    json: String,
}

pub(super) enum Effect {
    Set {
        follower: String,
        following: String,
        state: FollowState,
    },
    /// Clears all of an account's follows that are in these states.
    Reset {
        follower: String,
        states: &'static [FollowState],
    },
}

/// The reason for dropping it.
type Verdict<T> = Result<T, &'static str>;

fn require(holds: bool, reason: &'static str) -> Verdict<()> {
    if holds { Ok(()) } else { Err(reason) }
}

fn name(json: &Json) -> Verdict<String> {
    json.as_str().filter(|name| is_name(name)).map(str::to_owned).ok_or("malformed")
}

impl Custom {
    pub(super) fn effects(&self, network: Network, height: u64, time: u64) -> Verdict<Vec<Effect>> {
        let json: Json = serde_json::from_str(&self.json).map_err(|_| "malformed")?;
        require(self.required_auths.is_empty(), "forged")?;
        match network {
            Network::Golos => self.on_golos(&json, time),
            _ => self.on_hivemind(&json, network == Network::Hive, height),
        }
    }

    /// A list is applied whole or not at all.
    fn on_golos(&self, json: &Json, time: u64) -> Verdict<Vec<Effect>> {
        let bare = [Json::from("follow"), json.clone()];
        let entries: Vec<&[Json]> = match json {
            Json::Object(_) => vec![&bare],
            Json::Array(list) if json[0].is_array() => {
                list.iter().map(|entry| entry.as_array().map_or(&[][..], Vec::as_slice)).collect()
            }
            _ => vec![json.as_array().ok_or("malformed")?],
        };
        let (mut effects, mut actors) = (Vec::new(), Vec::new());
        for entry in entries {
            let [command, fields] = entry else { return Err("malformed") };
            if *command == "reblog" || *command == "delete_reblog" || *command == 1 || *command == 2 {
                actors.push(name(&fields["account"])?);
                continue;
            }
            require(*command == "follow" || *command == 0, "malformed")?;
            let (follower, following) = (name(&fields["follower"])?, name(&fields["following"])?);
            let words = Vec::<&str>::deserialize(&fields["what"]).map_err(|_| "malformed")?;
            let state = match (words.contains(&"blog"), words.contains(&"ignore")) {
                (true, false) => FollowState::Following,
                (false, true) if time < HARD_FORK_27 => FollowState::Muted,
                (false, false) => FollowState::Cleared,
                _ => return Err("invalid"),
            };
            require(follower != following, "invalid")?;
            actors.push(follower.clone());
            effects.push(Effect::Set { follower, following, state });
        }
        let signers = &self.required_posting_auths;
        require(
            actors.iter().all(|actor| signers.contains(actor))
                && signers.iter().all(|signer| actors.contains(signer)),
            "forged",
        )?;
        Ok(effects)
    }

    fn on_hivemind(&self, json: &Json, is_hive: bool, height: u64) -> Verdict<Vec<Effect>> {
        let fields = match json.as_array().map(Vec::as_slice) {
            Some([command, _]) if *command == "reblog" => return Ok(Vec::new()),
            Some([command, fields]) if *command == "follow" => fields,
            None if height <= LAST_BARE_FOLLOW => json,
            _ => return Err("malformed"),
        };
        require(
            matches!(&self.required_posting_auths[..], [signer] if fields["follower"] == **signer),
            "forged",
        )?;
        let (follower, what) =
            (name(&fields["follower"])?, fields["what"].as_array().ok_or("malformed")?.first());
        let reset = |states| Ok(vec![Effect::Reset { follower: follower.clone(), states }]);
        let word =
            what.map_or(Some(""), |word| if word.is_boolean() && is_hive { Some("") } else { word.as_str() });
        let state = match word.ok_or("malformed")? {
            "blog" => FollowState::Following,
            "ignore" => FollowState::Muted,
            "" => FollowState::Cleared,
            _ if !is_hive => return Err("invalid"),
            "follow" => FollowState::Following,
            "reset_following_list" => return reset(&[FollowState::Following]),
            "reset_muted_list" => return reset(&[FollowState::Muted]),
            "reset_all_lists" => return reset(&[FollowState::Following, FollowState::Muted]),
            _ => return Ok(Vec::new()),
        };
        let targets = fields["following"]
            .as_array()
            .filter(|_| is_hive)
            .map_or(std::slice::from_ref(&fields["following"]), Vec::as_slice);
        let targets =
            targets.iter().filter_map(|target| name(target).ok()).filter(|target| *target != follower);
        let effects: Vec<_> =
            targets.map(|following| Effect::Set { follower: follower.clone(), following, state }).collect();
        require(!effects.is_empty(), "invalid").map(|()| effects)
    }
}
