//! The images in a prompt, as files that an agent can open.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hc_provider::WriteError;
use regex::Regex;
use sha2::{Digest, Sha256};

use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::{Place, Ticket};

const MAX_IMAGES: usize = 10;
const MAX_IMAGE_BYTES: usize = 10 << 20;
/// What each kind of image begins with. A model takes no other kind.
const KINDS: [(&[u8], &str); 4] = [(b"\x89PNG", "png"), (b"\xff\xd8\xff", "jpg"), (b"GIF8", "gif"), (b"RIFF", "webp")];

static IMAGE: LazyLock<Regex> =
    LazyLock::new(|| crate::text::regex(r#"(?:!\[[^\]]*\]\(<?|<img\b[^>]*\bsrc=["'])(?<link>[^\s"')>]+)"#));

impl Supervisor {
    /// Puts the tracker's own attachments into `folder`, and says at the prompt's end where each is.
    pub(super) async fn with_images(&self, prompt: String, folder: &Path) -> Result<String, StepError> {
        let mut links: Vec<&str> = Vec::new();
        for link in IMAGE.captures_iter(&prompt).filter_map(|found| Some(found.name("link")?.as_str())) {
            if links.len() <= MAX_IMAGES && !links.contains(&link) {
                links.push(link);
            }
        }
        let ticket =
            if links.is_empty() { None } else { Ticket::of(&self.run, &self.context.store, &self.config).await? };
        let Some(ticket) = ticket else { return Ok(prompt) };
        if links.len() > MAX_IMAGES {
            self.log(&format!("only the first {MAX_IMAGES} images are fetched"));
        }
        let places = ticket.with_pull_requests(&self.context).await?;
        let mut lines = String::new();
        for link in links.into_iter().take(MAX_IMAGES) {
            match self.fetch_image(link, &places, folder).await {
                Ok(file) => lines += &format!("\n- {link}: {}", file.display()),
                Err(cause) => self.log(&format!("the image {link} is left out: {cause}")),
            }
        }
        Ok(if lines.is_empty() {
            prompt
        } else {
            format!("{}\n\nOpen these files to see the images:\n{lines}\n", prompt.trim_end())
        })
    }

    async fn fetch_image(&self, link: &str, places: &[Place<'_>], folder: &Path) -> Result<PathBuf, String> {
        let stem = folder.join(hex::encode(&Sha256::digest(link)[..6]));
        if let Some(known) =
            KINDS.iter().map(|(_, extension)| stem.with_extension(extension)).find(|file| file.exists())
        {
            return Ok(known);
        }
        for place in places {
            let Ok(tracker) = place.tracker() else { continue };
            let found =
                tracker.attachment(&self.context.outbox.context(), &place.stored.node, link, MAX_IMAGE_BYTES).await;
            let Some(image) = found.map_err(|error: WriteError| error.to_string())? else { continue };
            let (_, extension) =
                KINDS.iter().find(|(start, _)| image.starts_with(start)).ok_or("it is no PNG, JPEG, GIF or WebP")?;
            let file = stem.with_extension(extension);
            let save = || {
                std::fs::create_dir_all(folder)?;
                std::fs::write(&stem, &image)?;
                std::fs::rename(&stem, &file)
            };
            return save().map(|()| file.clone()).map_err(|error| error.to_string());
        }
        Err("it is not attached to the ticket".to_owned())
    }
}
