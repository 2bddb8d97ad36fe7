"""What a participant is shown: designs, translations, images and the font."""
